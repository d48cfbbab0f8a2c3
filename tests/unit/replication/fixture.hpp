#pragma once

#include <deque>
#include <format>

#include <gtest/gtest.h>

#include "server/replication/node.hpp"
#include "tests/support/memory_etcd.hpp"
#include "tests/support/test_server.hpp"

namespace holdfast::test {

// One node's client for the shared etcd, with fault injection.
class FaultyEtcdClient final : public Etcd {
 public:
  explicit FaultyEtcdClient(MemoryEtcd& etcd) : etcd_(etcd) {}

  std::optional<std::string> compare_and_swap(const CompareAndSwap& swap) override {
    if (is_partitioned) throw EtcdError("network partition");
    if (before_next_write) std::exchange(before_next_write, nullptr)();
    const std::size_t before = etcd_.values.size();
    std::optional<std::string> value = etcd_.compare_and_swap(swap);
    max_erased_count = std::max(max_erased_count, before - std::min(before, etcd_.values.size()));
    if (drops_responses) throw EtcdError("request timed out");
    return value;
  }
  ReadResult read(const std::string& key, const Range& range) override {
    if (is_partitioned) throw EtcdError("network partition");
    return etcd_.read(key, range);
  }
  void compact() override { ++compaction_count; }

  bool is_partitioned = false;
  bool drops_responses = false;
  std::function<void()> before_next_write;
  std::size_t max_erased_count = 0;
  int compaction_count = 0;

 private:
  MemoryEtcd& etcd_;
};

// A node that runs only when it is stepped, and has its own manual clock.
class TestNode {
 public:
  TestNode(MemoryEtcd& etcd, Node::Options options)
      : etcd_client(etcd),
        node(etcd_client, server.store, server.state.channels, server.state.node, server.queues,
             std::move(options)) {}

  TestClient& connect() { return server.connect(); }
  Role role() const { return server.state.node.role; }

  void step() {
    server.clock.advance(std::min(node.step(), Duration{100}));
    server.run_until_idle();
  }
  template <typename Condition>
  void step_until(Condition condition) {
    for (int step_count = 0; !condition(); ++step_count, step()) {
      if (step_count == 5000) {
        throw std::runtime_error("the condition is still false after 5000 steps");
      }
    }
  }
  void step_until_role(Role expected_role) {
    step_until([&] { return role() == expected_role; });
  }
  void catch_up() {
    for (int step_count = 0; node.step() == Duration{} && step_count < 5000; ++step_count) {
    }
  }
  void transfer_leadership() {
    while (node.run_shutdown_step()) {
    }
  }

  Reply wait_for_reply(TestClient& client) {
    std::optional<Reply> reply;
    step_until([&] { return (reply = client.try_receive()).has_value(); });
    return *reply;
  }
  Reply call(const StringList& arguments) {
    if (default_client_ == nullptr || default_client_->is_closed()) default_client_ = &connect();
    default_client_->send_bytes(encode_request(arguments));
    return wait_for_reply(*default_client_);
  }
  Reply operator()(std::string_view line) { return call(split_arguments(line)); }

  TestServer server{{.settings = {.max_memory = 2048 * limits::mib, .cluster_name = "test"},
                     .start = [](TestServer& /*server*/) {}}};
  FaultyEtcdClient etcd_client;
  Node node;

 private:
  TestClient* default_client_ = nullptr;
};

class ClusterTest : public testing::Test {
 protected:
  TestNode& add_node() {
    return nodes_.emplace_back(
        etcd,
        Node::Options{.cluster_name = "test",
                      .advertised_address = std::format("node:{}", nodes_.size() + 1),
                      .grace = grace,
                      .max_ttl = Settings().max_ttl,
                      .long_ttl_threshold = std::chrono::seconds(60),
                      .generate_random = [this] { return ++next_random_; },
                      .on_bounds = [this](const LeaseBounds& bounds) { reported_bounds = bounds; },
                      .size_limits = size_limits});
  }
  // Adds a node and steps it until it is active. It wins the election because no other node is
  // stepped in the meantime.
  TestNode& add_active_node() {
    TestNode& test_node = add_node();
    test_node.step_until_role(Role::active);
    return test_node;
  }
  LeaderRecord get_leader_record() const {
    return LeaderRecord::decode(*etcd.get(keys.head_key()));
  }

  MemoryEtcd etcd;
  EtcdKeys keys{"test"};
  Duration grace{};
  LeaseBounds reported_bounds;  // by the node that reported last
  Leader::SizeLimits size_limits;

 private:
  std::deque<TestNode> nodes_;
  std::uint64_t next_random_ = 0;
};

}  // namespace holdfast::test
