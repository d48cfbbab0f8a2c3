// Nodes that are killed, paused and partitioned, on an etcd whose requests and replies are dropped
// or delayed.
#include <format>

#include "server/replication/node.hpp"
#include "tests/simulation/leader_observer.hpp"
#include "tests/simulation/service.hpp"
#include "tests/support/memory_etcd.hpp"

namespace holdfast::simulation {
namespace {

class Cluster final : public Service {
 public:
  Cluster(Simulator& simulator, History& history)
      : simulator_(simulator),
        history_(history),
        hosts_(simulator.one_of<std::size_t>({2, 2, 3})),
        latency_(simulator.one_of<Time>({2ms, 15ms, 40ms})),
        loss_odds_(simulator.one_of<std::size_t>({0, 100, 25})),
        poll_lag_(simulator.one_of<Time>({80ms, 400ms, 400ms})),
        size_limits_{
            simulator.one_of<std::size_t>({128, 4096}),
            simulator.one_of<std::uint64_t>({4 * limits::kib, 32 * limits::kib, limits::mib})} {
    for (std::size_t index = 0; index < hosts_.size(); ++index) {
      hosts_[index].name = std::format("node{}", index);
      start(hosts_[index]);
    }
  }

  std::size_t host_count() const override { return hosts_.size(); }
  Process* get_process(std::size_t host_index) override { return hosts_[host_index].process.get(); }

  void inject_fault() override {
    Host* target = &hosts_[simulator_.draw_below(host_count())];
    for (Host& host : hosts_) {
      if (host.process->role() == Role::active && !simulator_.one_in(5)) target = &host;
    }
    const Time time = simulator_.draw_up_to(simulator_.one_of<Time>({2s, 2s, 4s, 8s}));
    const std::size_t choice = simulator_.draw_below(12);
    if (choice < 2) {
      simulator_.record_event(target->name, "killed");
      target->process->terminate();
      if (simulator_.one_in(2)) schedule_second_fault();
    } else if (choice < 4) {
      target->process->stop();
      if (simulator_.one_in(2)) schedule_second_fault();
    } else if (choice < 6) {
      target->process->pause(time);
    } else if (choice < 8) {
      target->next_delay = time;
    } else if (choice < 11) {
      partition_from_etcd(*target, time);
    } else {
      for (Host& host : hosts_) partition_from_etcd(host, time);
    }
  }

  void inject_restart() override {
    for (Host& host : hosts_) {
      if (host.process->role() != Role::active) continue;
      if (simulator_.one_in(3)) return host.process->stop();
      simulator_.record_event(host.name, "killed");
      host.process->terminate();
    }
  }

  void clear_faults() override { are_faults_cleared_ = true; }

 private:
  class NodeProcess;
  struct Host {
    std::string name;
    std::shared_ptr<NodeProcess> process;
    Time partitioned_until{};
    Time next_delay{};  // of one request to etcd, or of its reply
  };

  // It also implements the node's etcd client, to inject network faults.
  class NodeProcess final : public Process, private Etcd {
   public:
    NodeProcess(Cluster& cluster, Host& host)
        : Process(cluster.simulator_, cluster.history_, host.name, "simulated"),
          cluster_(cluster),
          host_(host),
          node_(*this, store_, state_.channels, state_.node, state_.connections,
                {.cluster_name = state_.settings.cluster_name,
                 .advertised_address = host.name + ":6479",
                 .max_ttl = state_.settings.max_ttl,
                 .long_ttl_threshold = 300ms,
                 .generate_random = [this] { return simulator_.draw(); },
                 .on_commit = make_commit_listener(),
                 .size_limits = cluster.size_limits_}) {}

    void start() {
      simulator_.add_trace(name_, "started");
      begin_serving();
      schedule_step({});
    }

    void stop() override {
      schedule({}, [this] {
        simulator_.add_trace(name_, "stopping");
        end_serving();
        if (!is_stepping_) schedule_step({});
      });
    }

   private:
    void schedule_step(Time delay) {
      schedule(delay, [this, generation = ++step_generation_] {
        if (generation == step_generation_) step();
      });
    }

    void step() {
      const Role previous_role = role();
      const WriteCount before = cluster_.get_write_count();
      is_stepping_ = true;
      const std::optional<Duration> delay = is_serving() ? node_.step() : node_.run_shutdown_step();
      is_stepping_ = false;
      if (!delay) {
        simulator_.record_event(name_,
                                previous_role == Role::active ? "stopped while active" : "stopped");
        return terminate();
      }
      if (role() != previous_role) record_role_change(previous_role);
      const bool has_polled = role() == Role::standby && *delay > 0ms && pending_timeout_ == 0us;
      if (has_polled) observer_.record_poll(before, cluster_.get_write_count());
      // Polls are less frequent than the node requests, which is permitted and much faster to
      // simulate.
      const bool is_polling = role() != Role::active && *delay > 0ms;
      schedule_step(*delay + std::exchange(pending_timeout_, {}) +
                    (is_polling ? simulator_.draw_up_to(cluster_.poll_lag_) : 0us));
      on_log_activity();
    }

    void record_role_change(Role previous_role) {
      constexpr std::array changes{"became active", "became standby", "became unavailable"};
      const bool lost_leadership = previous_role == Role::active && role() == Role::standby;
      simulator_.record_event(name_, lost_leadership
                                         ? "leadership lost"
                                         : changes.at(static_cast<std::size_t>(role())));
    }

    void on_log_activity() override {
      if (!is_stepping_ && node_.is_idle() && node_.log().has_pending_batch()) schedule_step({});
    }

    void on_termination() override {
      const Time downtime = simulator_.draw_up_to(simulator_.one_of<Time>({10ms, 2s}));
      simulator_.schedule(downtime, [&cluster = cluster_, &host = host_] { cluster.start(host); });
    }

    std::optional<std::string> compare_and_swap(const CompareAndSwap& request) override {
      const bool is_retry = std::exchange(last_written_value_, request.value) == request.value;
      if (!is_retry && (!request.put || (request.put->value[0] & entry_begins_frame) != 0)) {
        batch_start_time_ = simulator_.now();
      }
      const auto apply = [&cluster = cluster_, request, epoch = observer_.observed_epoch()] {
        return cluster.apply(request, epoch);
      };
      if (should_drop_request()) {
        if (simulator_.one_in(3)) {
          simulator_.record_event(name_, "timed-out write still in flight");
          simulator_.schedule(simulator_.draw_up_to(simulator_.one_of<Time>({1ms, 3s})), apply);
        }
        throw EtcdError("timed out");
      }
      // The request stays in flight even if its sender terminates.
      const auto result = std::make_shared<std::optional<std::string>>();
      const Time request_latency = draw_latency();
      simulator_.schedule(request_latency, [result, apply] { *result = apply(); });
      block_for(request_latency + draw_latency());
      if (*result == request.value) record_write(request);
      return *result;
    }

    // A leader has served until the start of its last committed batch.
    void record_write(const CompareAndSwap& request) {
      const LeaderRecord record = LeaderRecord::decode(request.value);
      if (record.write_counter == 0) {
        allow_tokens_from_clock();
        begin_run(history_.timeline.runs.at(record.epoch - 1));
      } else if (!request.put || (request.put->value[0] & entry_ends_frame) != 0) {
        run_->serving.end = batch_start_time_;
        if (simulator_.now() - batch_start_time_ > crash_allowance / 2) {
          record_stall({batch_start_time_, simulator_.now()});
        }
      }
    }

    ReadResult read(const std::string& key, const Range& range) override {
      if (should_drop_request()) throw EtcdError("timed out");
      ReadResult result = cluster_.etcd_.read(key, range);
      block_for(draw_latency());
      return result;
    }

    void compact() override {}

    // The timeout elapses after the step, because blocking inside it would also block the other
    // nodes.
    bool should_drop_request() {
      const bool is_lost =
          simulator_.now() < host_.partitioned_until || simulator_.one_in(cluster_.loss_odds_);
      if (!is_lost || cluster_.are_faults_cleared_) return false;
      pending_timeout_ = simulator_.draw_up_to(500ms);
      return true;
    }

    Time draw_latency() {
      if (host_.next_delay == 0us || simulator_.has_blocked_thread() || simulator_.one_in(2)) {
        return simulator_.draw_up_to(cluster_.latency_);
      }
      simulator_.record_event(name_, "etcd request delayed");
      return std::exchange(host_.next_delay, {});
    }

    Cluster& cluster_;
    Host& host_;
    Node node_;
    LeaderObserver observer_;
    std::uint64_t step_generation_ = 0;
    Time pending_timeout_{};
    std::string last_written_value_;
    Time batch_start_time_{};
    bool is_stepping_ = false;
  };

  void start(Host& host) {
    host.process = std::make_shared<NodeProcess>(*this, host);
    host.process->start();
  }

  // A second failover soon after the first tests a keyspace that was built only from the log.
  void schedule_second_fault() {
    simulator_.schedule(1s + simulator_.draw_up_to(1s), [this] {
      if (!are_faults_cleared_) inject_fault();
    });
  }

  void partition_from_etcd(Host& host, Time time) {
    simulator_.record_event(host.name, "partitioned from etcd");
    host.partitioned_until = simulator_.now() + time;
  }

  std::optional<std::string> apply(const Etcd::CompareAndSwap& request,
                                   std::size_t observed_epoch) {
    if (request.erase) simulator_.count_event("checkpoint written");
    if (request.put && (request.put->value[0] & entry_ends_frame) == 0) {
      simulator_.count_event("frame split");
    }
    std::optional<std::string> value = etcd_.compare_and_swap(request);
    if (value && LeaderRecord::decode(*value).epoch > history_.timeline.runs.size()) {
      const bool may_advance_time = observed_epoch != history_.timeline.runs.size() ||
                                    history_.has_unlogged_clock_step(simulator_.now(), false);
      history_.timeline.add_run(simulator_.now()).may_advance_time = may_advance_time;
    }
    if (value == request.value && std::exchange(head_, request.value) != value) ++write_count_;
    return value;
  }

  WriteCount get_write_count() const {
    return {simulator_.now(), write_count_, history_.timeline.runs.size()};
  }

  Simulator& simulator_;
  History& history_;
  test::MemoryEtcd etcd_;
  std::string head_;
  std::size_t write_count_ = 0;
  std::vector<Host> hosts_;
  Time latency_;
  std::size_t loss_odds_;
  Time poll_lag_;
  Leader::SizeLimits size_limits_;
  bool are_faults_cleared_ = false;
};

}  // namespace

std::unique_ptr<Service> make_cluster(Simulator& simulator, History& history) {
  return std::make_unique<Cluster>(simulator, history);
}

}  // namespace holdfast::simulation
