#include "server/replication/node.hpp"

#include <format>
#include <thread>

#include "server/base/address.hpp"
#include "server/base/logging.hpp"
#include "server/base/time.hpp"

namespace holdfast {
namespace {

constexpr Duration heartbeat_interval{200};
constexpr Duration poll_interval{25};
constexpr Duration retry_interval{50};
// A standby starts an election after the leader record has been unchanged for this long.
constexpr Duration failover_timeout{1000};
// Clients get TRYAGAIN after this long without a response from etcd. It is longer than most of
// etcd's own elections.
constexpr Duration unavailable_timeout{2500};
// Clients are disconnected after this long without a response from etcd, so that they look for
// another node.
constexpr Duration disconnect_timeout{6000};
constexpr Duration leadership_transfer_timeout{3000};
// A node that has never seen the previous leader write cannot tell a clock that is ahead from an
// outage. It assumes the first for up to this long, which makes TIME lag by as much.
constexpr Duration max_clock_skew = std::chrono::minutes(5);

}  // namespace

Node::Node(Etcd& etcd, Store& store, ChannelStore& channels, NodeStatus& status,
           ConnectionManager& connections, Options options)
    : etcd_(etcd),
      store_(store),
      channels_(channels),
      status_(status),
      connections_(connections),
      options_(std::move(options)),
      keys_(options_.cluster_name),
      log_([this] { options_.on_bounds(store_.get_bounds()); }, options_.on_commit),
      recovery_(store),
      follower_(std::in_place, etcd, keys_, store_, recovery_),
      last_record_change_time_(store_.clock().now()),
      last_contact_time_(last_record_change_time_) {
  status_.role = Role::unavailable;
  store_.set_log(log_);
}

void Node::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const Duration delay = step();
    is_idle() ? log_.wait_for_batch(stop, delay) : std::this_thread::sleep_for(delay);
  }
  while (const std::optional<Duration> delay = run_shutdown_step()) {
    std::this_thread::sleep_for(*delay);
  }
}

Duration Node::step() {
  try {
    if (!leader_) return run_follower_step();
    run_leader_step();
    return is_idle() ? heartbeat_interval : Duration{};
  } catch (const EtcdError& error) {
    record_etcd_error(error);
    return retry_interval;
  } catch (const UnreadableStore& error) {
    set_role(Role::unavailable);
    record_etcd_error(error);
    follower_.emplace(etcd_, keys_, store_, recovery_);
    return failover_timeout;
  }
}

Duration Node::run_follower_step() {
  if (pending_election_) {
    attempt_election();
    return {};
  }
  const std::optional<std::string> previous_text = follower_->leader_record_text();
  follower_->poll();
  const LeaderRecord& leader_record = follower_->leader_record();
  const Instant now = store_.clock().now();
  const bool has_record_changed = follower_->leader_record_text() != previous_text;
  if (has_record_changed || is_etcd_failing_) last_record_change_time_ = now;
  // A record that changed between two recent polls has a current reading of the store clock.
  if (has_record_changed && previous_text && now - last_contact_time_ < failover_timeout &&
      follower_->is_caught_up()) {
    recovery_.observe_store_time(leader_record.store_time);
  }
  has_seen_store_ = has_seen_store_ || follower_->leader_record_text();
  record_etcd_contact();
  // If the record contains this node's own address, a previous run wrote it.
  update_active_node(leader_record.active_address == options_.advertised_address
                         ? ""
                         : leader_record.active_address);
  set_role(Role::standby);

  if (!follower_->is_caught_up()) return {};
  if (leader_record.last_entry != 0) options_.on_bounds(recovery_.last_bounds());
  if (!leader_record.active_address.empty() && now - last_record_change_time_ < failover_timeout) {
    return poll_interval;
  }
  pending_election_ = leader_record;
  if (!follower_->leader_record_text()) {
    pending_election_->initial_grace = has_seen_store_ ? report_deleted_store() : options_.grace;
    pending_election_->store_id = options_.generate_random();
  }
  ++pending_election_->epoch;
  pending_election_->run_id = options_.generate_random();
  pending_election_->write_counter = 0;
  pending_election_->active_address = options_.advertised_address;
  return {};
}

// Returns the grace period of the store that replaces it. A string key can outlast --max-ttl, so
// the bounds that this node has replayed or logged count too.
Duration Node::report_deleted_store() const {
  logging::error("the store was deleted from etcd; all its leases are lost");
  return std::max({options_.grace == Duration{} ? options_.max_ttl : options_.grace,
                   recovery_.last_bounds().max_ttl, store_.get_bounds().max_ttl});
}

// The compare-and-swap succeeds only against the leader record that the follower has caught up
// with, so no entries remain to be applied afterwards.
void Node::attempt_election() {
  const std::string candidate_text = pending_election_->encode();
  const bool won = etcd_.compare_and_swap({keys_.head_key(), follower_->leader_record_text(),
                                           candidate_text}) == candidate_text;
  const LeaderRecord leader_record = *std::exchange(pending_election_, std::nullopt);
  if (!won) return;

  const bool is_new_store = leader_record.last_entry == 0;
  connections_.run_with_workers_paused([&] {
    // This log never loses an acknowledged change, so no lease needs to be classified as long.
    recovery_.start({.log = &log_,
                     .run_id = leader_record.run_id,
                     .sync_above = limits::max_ttl,
                     .max_ttl = options_.max_ttl,
                     .grace = is_new_store ? leader_record.initial_grace : Duration{},
                     .max_clock_skew = max_clock_skew,
                     .min_token = options_.min_token,
                     .store_time = leader_record.store_time});
  });
  leader_.emplace(etcd_, keys_, store_, log_, leader_record, follower_->log_bytes(),
                  options_.size_limits);
  has_seen_store_ = true;
  record_etcd_contact();
  set_role(Role::active);
  update_active_node(options_.advertised_address);

  const StartReport report = store_.get_start_report();
  logging::info("active in epoch {} of {}cluster {}, with {} leases", leader_record.epoch,
                is_new_store ? "the new " : "", options_.cluster_name, report.leases);
  if (report.grace > Duration{}) {
    logging::warn("grace period: granting no leases for {}", format_duration(report.grace));
  }
}

void Node::run_leader_step() {
  if (const Instant now = store_.clock().now(); now >= next_bounds_check_time_) {
    store_.refresh_metadata();
    next_bounds_check_time_ = now + std::chrono::seconds(1);
  }
  if (!leader_->write_next()) return step_down();
  record_etcd_contact();
  set_role(Role::active);
}

void Node::step_down() {
  logging::warn("another node is now the leader; closing all connections and becoming a standby");
  update_active_node("");
  status_.role = Role::standby;
  leader_.reset();
  // Deferred replies must be discarded before a later batch of this log commits.
  connections_.disconnect_all();
  connections_.run_with_workers_paused([] {});
  recovery_.clear();
  log_.take_batch();
  follower_.emplace(etcd_, keys_, store_, recovery_);
}

std::optional<Duration> Node::run_shutdown_step() {
  if (!leader_) return std::nullopt;
  if (!stop_deadline_) stop_deadline_ = store_.clock().now() + leadership_transfer_timeout;
  if (!leader_->is_transferring_leadership() && !leader_->has_unwritten_records()) {
    leader_->begin_leadership_transfer(options_.long_ttl_threshold);
  }
  try {
    const bool is_still_leader = leader_->write_next();
    if (is_still_leader && !leader_->has_transferred_leadership()) return Duration{};
    logging::info(
        "{}", is_still_leader ? "transferred leadership" : "another node is already the leader");
  } catch (const EtcdError& error) {
    if (store_.clock().now() < *stop_deadline_) return retry_interval;
    logging::warn("stopping without a leadership transfer: {}", error.what());
  }
  return std::nullopt;
}

void Node::update_active_node(const std::string& address) {
  const std::optional<Address> active = parse_address(address);
  status_.set_active_address(active);
  if (!active || address == last_active_address_) return;

  if (const std::optional<Address> previous = parse_address(last_active_address_)) {
    channels_.publish("+switch-master",
                      std::format("{} {} {} {} {}", options_.cluster_name, previous->host,
                                  previous->port, active->host, active->port));
  }
  last_active_address_ = address;
  if (!leader_)
    logging::info("standby in cluster {}; {} is active", options_.cluster_name, address);
}

void Node::record_etcd_contact() {
  last_contact_time_ = store_.clock().now();
  has_disconnected_clients_ = false;
  if (std::exchange(is_etcd_failing_, false)) logging::info("etcd is available again");
  next_warning_time_ = {};
}

void Node::record_etcd_error(const std::exception& error) {
  const Instant now = store_.clock().now();
  is_etcd_failing_ = true;
  const bool becomes_unavailable =
      now - last_contact_time_ >= unavailable_timeout && status_.role != Role::unavailable;
  if (now >= next_warning_time_ || becomes_unavailable) {
    const bool over_quota = std::string_view(error.what()).ends_with("database space exceeded");
    logging::warn("{}{}{}", error.what(),
                  over_quota ? "; compact and defragment etcd, then disarm its alarm" : "",
                  becomes_unavailable ? "; etcd is unavailable, so clients get TRYAGAIN until it "
                                        "has a quorum that this node can write to"
                                      : "");
    next_warning_time_ = now + std::chrono::seconds(10);
  }
  if (becomes_unavailable) set_role(Role::unavailable);
  if (leader_ && now - last_contact_time_ >= disconnect_timeout &&
      !std::exchange(has_disconnected_clients_, true)) {
    connections_.disconnect_all();
  }
}

void Node::set_role(Role role) {
  if (status_.role.exchange(role) != role) connections_.revalidate_all();
}

}  // namespace holdfast
