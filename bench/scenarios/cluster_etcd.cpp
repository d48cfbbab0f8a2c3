// The field numbers are those of etcd's rpc.proto.
#include "bench/scenarios/cluster_etcd.hpp"

#include <algorithm>
#include <set>
#include <thread>

#include <unistd.h>

#include "bench/lock_commands.hpp"
#include "bench/scenarios/cluster_grpc.hpp"

namespace holdfast::bench {
namespace {

constexpr size_t member_count = 3;

std::string make_url(int port) { return std::format("http://127.0.0.1:{}", port); }

std::string fetch_status(int port) {
  return GrpcClient(port).call("/etcdserverpb.Maintenance/Status", "");
}

// Locks and unlocks successive keys. Each external call of `start_next_lock` adds one concurrent
// chain of requests, which continues until `duration` elapses.
class EtcdLockClient {
 public:
  EtcdLockClient(int port, EtcdLockMode mode, Seconds duration)
      : grpc_(port), mode_(mode), duration_(duration) {
    grant_lease(10min, [this](uint64_t lease) { shared_lease_ = lease; });
    grpc_.run();
    start_time_ = Clock::now();
  }

  void start_next_lock() {
    if (Clock::now() - start_time_ >= duration_) return;
    // The key and owner are the same as in the Holdfast workload.
    const StringList arguments = make_command(unlock_step_, next_id_++);
    const auto lock_with_lease = [this, key = arguments[1], owner = arguments[2]](uint64_t lease) {
      lock(key, owner, lease);
    };
    mode_ == EtcdLockMode::shared_lease ? lock_with_lease(shared_lease_)
                                        : grant_lease(30s, lock_with_lease);
  }

  WorkloadResult finish() {
    grpc_.run();
    return {operation_count_, Latencies(), Clock::now() - start_time_};
  }

 private:
  void grant_lease(std::chrono::seconds ttl, const std::function<void(uint64_t)>& on_done) {
    grpc_.start("/etcdserverpb.Lease/LeaseGrant",
                encode_field(1, static_cast<uint64_t>(ttl.count())),
                [on_done](std::string_view response) { on_done(find_field(response, 2).number); });
  }

  void run_transaction(const std::string& condition, const std::string& change,
                       const std::function<void()>& on_done) {
    grpc_.start("/etcdserverpb.KV/Txn", encode_field(1, condition) + encode_field(2, change),
                [on_done](std::string_view response) {
                  if (find_field(response, 2).number != 1) {
                    throw_error("the condition of an etcd transaction failed");
                  }
                  on_done();
                });
  }

  void lock(const std::string& key, const std::string& owner, uint64_t lease) {
    const std::string is_absent =
        encode_field(2, 1) + encode_field(3, key) + encode_field(5, uint64_t{0});
    const std::string put =
        encode_field(2, encode_field(1, key) + encode_field(2, owner) + encode_field(3, lease));
    run_transaction(is_absent, put, [=, this] { unlock(key, owner, lease); });
  }

  void unlock(const std::string& key, const std::string& owner, uint64_t lease) {
    const auto on_unlocked = [this](auto... /*response*/) {
      operation_count_ += 2;
      start_next_lock();
    };
    if (mode_ == EtcdLockMode::lease_per_lock) {
      return grpc_.start("/etcdserverpb.Lease/LeaseRevoke", encode_field(1, lease), on_unlocked);
    }
    const std::string is_owner = encode_field(2, 3) + encode_field(3, key) + encode_field(7, owner);
    run_transaction(is_owner, encode_field(3, encode_field(1, key)), on_unlocked);
  }

  GrpcClient grpc_;
  EtcdLockMode mode_;
  Seconds duration_;
  Step unlock_step_ = make_native_commands().unlock;
  uint64_t shared_lease_ = 0;
  size_t next_id_ = 0;
  double operation_count_ = 0;
  Clock::time_point start_time_;
};

}  // namespace

EtcdCluster::EtcdCluster(const fs::path& scratch_directory, int snapshot_count)
    : directory_(scratch_directory) {
  const std::vector<fs::path> programs = find_on_path("etcd");
  if (programs.empty()) throw_error("etcd is not on PATH");
  std::set<int> free_ports;
  while (free_ports.size() < 2 * member_count) free_ports.insert(find_unused_port());
  ports_.assign(free_ports.begin(), free_ports.end());
  StringList peer_urls;
  StringList initial_cluster;
  for (size_t i = 0; i < member_count; ++i) {
    initial_cluster.push_back(
        std::format("{}={}", i, peer_urls.emplace_back(make_url(ports_.back()))));
    ports_.pop_back();
  }
  for (size_t i = 0; i < member_count; ++i) {
    const std::string name = std::to_string(i);
    members_.emplace_back(
        StringList{programs.front(), "--name=" + name, "--data-dir", directory_.path() / name,
                   std::format("--initial-cluster={}", join(initial_cluster, ",")),
                   "--listen-peer-urls=" + peer_urls[i],
                   "--initial-advertise-peer-urls=" + peer_urls[i],
                   "--snapshot-count=" + std::to_string(snapshot_count),
                   "--listen-client-urls=" + make_url(ports_[i]),
                   "--advertise-client-urls=" + make_url(ports_[i])},
        StringList{}, select_cpus(all_cpus));
  }
  const auto deadline = Clock::now() + reply_timeout;
  for (Process& member : members_) {
    while (!member.read_output().contains("ready to serve client requests")) {
      throw_if_interrupted();
      if (!member.is_running() || Clock::now() > deadline) {
        throw_error("etcd did not start: {}", member.read_output());
      }
      std::this_thread::sleep_for(10ms);
    }
  }
}

int EtcdCluster::find_leader_port() const {
  for (const int port : ports_) {
    const std::string status = fetch_status(port);
    const uint64_t member = find_field(find_field(status, 1).bytes, 2).number;
    if (find_field(status, 4).number == member) return port;
  }
  throw_error("etcd has no leader");
}

std::string EtcdCluster::get_client_urls() const {
  const int leader = find_leader_port();
  std::string urls = make_url(leader);
  for (const int port : ports_) urls += port == leader ? "" : ',' + make_url(port);
  return urls;
}

double EtcdCluster::get_database_bytes() const {
  uint64_t max_bytes = 0;
  for (const int port : ports_) {
    max_bytes = std::max(max_bytes, find_field(fetch_status(port), 3).number);
  }
  return static_cast<double>(max_bytes);
}

double EtcdCluster::get_resident_bytes() const {
  double max_bytes = 0;
  for (const Process& member : members_) {
    max_bytes = std::max(max_bytes, get_process_resident_bytes(member.pid()));
  }
  return max_bytes;
}

Seconds EtcdCluster::get_cpu_time() const {
  Seconds total{};
  for (const Process& member : members_) total += get_process_cpu_time(member.pid());
  return total;
}

WorkloadResult EtcdCluster::run_workload(EtcdLockMode mode, size_t in_flight,
                                         Seconds duration) const {
  EtcdLockClient client(find_leader_port(), mode, duration);
  const Seconds member_cpu_before = get_cpu_time();
  const Seconds generator_cpu_before = get_process_cpu_time(getpid());
  for (size_t chain = 0; chain < in_flight; ++chain) client.start_next_lock();
  WorkloadResult result = client.finish();
  result.generator_cpu = get_process_cpu_time(getpid()) - generator_cpu_before;
  result.server_cpu = get_cpu_time() - member_cpu_before;
  return result;
}

}  // namespace holdfast::bench
