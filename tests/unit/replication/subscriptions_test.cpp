// Subscriptions on a node that is not, or is no longer, the active one.
#include "tests/unit/replication/fixture.hpp"

namespace holdfast::test {
namespace {

TEST_F(ClusterTest, StandbyRefusesPublishAndSubscriptionsThatCannotReceive) {
  add_active_node();
  TestNode& standby = add_node();
  standby.catch_up();
  for (const char* request :
       {"PUBLISH c m", "SUBSCRIBE c", "SUBSCRIBE +switch-master c", "SUBSCRIBE __keyspace@0__:k",
        "SUBSCRIBE __keyevent@0__:expired", "PSUBSCRIBE __keyspace@0__:*", "PSUBSCRIBE locks:*"}) {
    EXPECT_TRUE(standby(request).is_error_with("READONLY", "node:1")) << request;
  }
  EXPECT_EQ(standby.server.state.channels.count(), 0U);
}

TEST_F(ClusterTest, StandbyAcceptsTheSubscriptionsOfSentinelClients) {
  add_active_node();
  TestNode& standby = add_node();
  standby.catch_up();
  // These are from go-redis, node-redis and Lettuce.
  for (const char* request :
       {"SUBSCRIBE +switch-master +replica-reconf-done",
        "PSUBSCRIBE switch-master [-+]sdown +slave +sentinel [-+]odown +slave-reconf-done",
        "PSUBSCRIBE *"}) {
    TestClient& subscriber = standby.connect();
    EXPECT_FALSE(subscriber("{}", request).is_error()) << request;
    standby.step();
    EXPECT_FALSE(subscriber.is_closed()) << request;
  }
  EXPECT_EQ(standby.server.state.channels.count(), 9U);
}

TEST_F(ClusterTest, ReplacedLeaderDisconnectsItsSubscribers) {
  TestNode& first = add_active_node();
  TestClient& subscriber = first.connect();
  subscriber("SUBSCRIBE c");
  add_active_node();
  first.step_until_role(Role::standby);
  EXPECT_TRUE(subscriber.is_closed());
}

TEST_F(ClusterTest, NodeThatCannotCommitDisconnectsSubscribersWhoseMessagesItDrops) {
  TestNode& active = add_active_node();
  TestClient& subscriber = active.connect();
  TestClient& sentinel_client = active.connect();
  subscriber("SUBSCRIBE c");
  for (const char* request : {"SUBSCRIBE +switch-master", "SUBSCRIBE d", "UNSUBSCRIBE d"}) {
    sentinel_client("{}", request);
  }
  active.etcd_client.is_partitioned = true;
  const std::string script = "redis.call('del', KEYS[1]) return redis.call('publish', 'c', 'm')";
  EXPECT_TRUE(active.call({"EVAL", script, "1", "k"}).is_error_with("TRYAGAIN"));
  EXPECT_EQ(subscriber.try_receive(), std::nullopt);
  EXPECT_TRUE(subscriber.is_closed());
  EXPECT_FALSE(sentinel_client.is_closed());
  EXPECT_TRUE(active("SUBSCRIBE c").is_error_with("TRYAGAIN"));
}

}  // namespace
}  // namespace holdfast::test
