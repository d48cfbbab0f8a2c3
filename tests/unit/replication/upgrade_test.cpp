// The rolling upgrade of a cluster that Holdfast 0.1.0 wrote: the standbys first, and then the
// active node.
#include "tests/support/format_1_fixture.hpp"
#include "tests/unit/replication/fixture.hpp"

namespace holdfast::test {
namespace {

struct UpgradeTest : ClusterTest, testing::WithParamInterface<const char*> {
  UpgradeTest() {
    const std::filesystem::path root = fixture / "keys";
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
      if (!entry.is_regular_file()) continue;
      etcd.values["/holdfast/test" / entry.path().lexically_relative(root)] = read_file(entry);
    }
  }
  void expect_leases(TestNode& active) { expect_fixture_leases(fixture, std::ref(active)); }

  const std::filesystem::path fixture = get_format_1_fixture(GetParam());
};

INSTANTIATE_TEST_SUITE_P(Format1, UpgradeTest, testing::Values("etcd-stopped", "etcd-crashed"));

TEST_P(UpgradeTest, NewNodeTakesOverWithEveryLease) {
  expect_leases(add_active_node());
  // This node replays a log with frames of both formats.
  expect_leases(add_active_node());
}

TEST_P(UpgradeTest, NewStandbyWritesNothingWhileOldNodeIsActive) {
  const std::string last_head = etcd.values.at(keys.head_key());
  const LeaderRecord last_record = get_leader_record();
  TestNode& standby = add_node();
  standby.etcd_client.before_next_write = [] { ADD_FAILURE() << "the standby wrote to etcd"; };
  // The old active node appends its entries one at a time, with heartbeats in between.
  for (std::uint64_t beat = 0; beat < 200; ++beat) {
    etcd.values[keys.head_key()] = std::format(
        R"({{"format":1,"store_id":{},"epoch":1,"run_id":1,"beat":{},"first":1,"last":{},)"
        R"("first_grace_ms":0,"active":"old:1"}})",
        last_record.store_id, beat, std::min(beat / 4, last_record.last_entry));
    standby.step();
  }
  EXPECT_EQ(standby.role(), Role::standby);

  standby.etcd_client.before_next_write = nullptr;
  etcd.values[keys.head_key()] = last_head;
  standby.step_until_role(Role::active);
  expect_leases(standby);
}

TEST_P(UpgradeTest, OldNodeCannotReadHeadOnceNewNodeIsActive) {
  add_active_node();
  EXPECT_THROW(LeaderRecord::decode(etcd.values.at(keys.head_key()), 1), UnreadableStore);
}

}  // namespace
}  // namespace holdfast::test
