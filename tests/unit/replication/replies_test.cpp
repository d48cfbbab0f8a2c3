// The replies that a cluster's clients receive, and when they are sent.
#include <set>

#include "tests/unit/replication/fixture.hpp"

namespace holdfast::test {
namespace {

TEST_F(ClusterTest, EveryLeaseReplyWaitsForWriteSentAfterRequest) {
  TestNode& active = add_active_node();
  TestClient& client = active.connect();
  const std::string script = "return(redis.call('islocked',KEYS[1]))";
  const std::string digest = active("SCRIPT LOAD " + script).text;
  const StringList lines = split_arguments(
      "locks scan,0 keys,* dbsize purge "  // while the keyspace is empty
      "lock,k,a lock,k,b touch,k,a renew,k,b islocked,k islocked,free lockinfo,k unlock,k,b "
      "revoke,free mlock,a,KEYS,1,m mtouch,a,KEYS,1,m munlock,b,KEYS,1,m mislocked,k,m purge "
      "purge,MATCH,none,FORCE locks scan,0 keys,* dbsize set,s,v setnx,s,w mset,t,v msetnx,t,w "
      "get,s mget,s,t getrange,s,0,1 exists,s del,free unlink,free delex,s,IFEQ,w delifeq,s,w "
      "expire,free,9 pexpire,free,9 ttl,s pttl,s "
      "setex,u,9,v psetex,u,9000,v getset,u,w getex,u,PERSIST substr,u,0,1 strlen,u expiretime,u "
      "pexpiretime,u expireat,free,9 pexpireat,free,9 persist,u getdel,u incr,n incrby,n,2 decr,n "
      "decrby,n,2 watch,n type,n publish,c,m "
      "hset,h,f,1 hmset,h,f,1 hsetnx,h,f,1 hincrby,h,f,1 hdel,h,g hget,h,f hmget,h,f hexists,h,f "
      "hlen,h hkeys,h hvals,h hgetall,h sadd,e,m srem,e,n sismember,e,m smismember,e,m scard,e "
      "smembers,e zadd,z,1,m zincrby,z,1,m zrem,z,n zscore,z,m zmscore,z,m zcard,z zrank,z,m "
      "zrevrank,z,m zrange,z,0,1 zrevrange,z,0,1 zrangebyscore,z,0,1 zrevrangebyscore,z,1,0 "
      "zcount,z,0,1 zremrangebyscore,z,0,1 zremrangebyrank,z,1,1 zinter,1,z zinterstore,z,1,z "
      "lpush,l,a,b,c rpush,l,d,e lrem,l,0,f lindex,l,0 lrange,l,0,1 llen,l lpop,l rpop,l "
      "blpop,l,0 brpop,l,0 "
      "grace,END,FORCE");
  std::vector<StringList> requests{{"eval", script, "1", "k"},
                                   {"evalsha", digest, "1", "k"},
                                   {"eval_ro", script, "1", "k"},
                                   {"evalsha_ro", digest, "1", "k"}};
  for (std::string line : lines) {
    std::ranges::replace(line, ',', ' ');
    requests.push_back(split_arguments(line));
  }

  std::set<std::string_view> covered{"flushall", "flushdb"};  // always rejected
  for (const StringList& request : requests) {
    covered.insert(request[0]);
    active.etcd_client.before_next_write = [&] { client.send_bytes(encode_request(request)); };
    active.step();
    ASSERT_EQ(client.try_receive(), std::nullopt) << request[0];
    EXPECT_FALSE(active.wait_for_reply(client).is_error()) << request[0];
  }
  for (const Command& command : get_command_registry().commands()) {
    if (!command.has(flag::reads | flag::writes)) continue;
    EXPECT_TRUE(covered.contains(command.name)) << command.name;
  }
}

TEST_F(ClusterTest, ExecWaitsForReadBarrier) {
  TestNode& active = add_active_node();
  TestClient& client = active.connect();
  EXPECT_EQ(client("MULTI"), "OK");
  EXPECT_EQ(client("ISLOCKED k"), "QUEUED");
  client.send("EXEC");
  EXPECT_EQ(client.try_receive(), std::nullopt);
  EXPECT_EQ(active.wait_for_reply(client), "[0]");
}

TEST_F(ClusterTest, GrantIsCommittedBeforeWaitersAndSubscribersAreNotified) {
  TestNode& active = add_active_node();
  active("LOCK k a PX 50000");
  TestClient& waiter = active.connect();
  TestClient& subscriber = active.connect();
  waiter.send("LOCK k b BLOCK 0");
  subscriber("SUBSCRIBE __keyspace@0__:k");
  active.etcd_client.before_next_write = [&] { active.server.advance(std::chrono::seconds(51)); };
  active.step();
  EXPECT_EQ(waiter.try_receive(), std::nullopt);
  EXPECT_EQ(subscriber.try_receive(), std::nullopt);

  const Reply token = active.wait_for_reply(waiter);
  EXPECT_EQ(subscriber.receive()[2], "expired");
  EXPECT_EQ(add_active_node()("LOCK k b"), token);
}

TEST_F(ClusterTest, BlockedPopIsCommittedBeforeItsReplyAndFailsWithItsLeader) {
  TestNode& first = add_active_node();
  TestClient& served = first.connect();
  TestClient& unserved = first.connect();
  served.send("BLPOP l 0");
  unserved.send("BLPOP other third 0");
  first.connect().send("RPUSH l a b");
  EXPECT_EQ(served.try_receive(), std::nullopt);
  EXPECT_EQ(first.wait_for_reply(served), "[l, a]");

  EXPECT_EQ(add_active_node()("LRANGE l 0 -1"), "[b]");
  EXPECT_TRUE(first.wait_for_reply(unserved).is_error_with("TRYAGAIN"));
  first.step_until_role(Role::active);
  EXPECT_EQ(first("RPUSH other a"), 1);
  EXPECT_EQ(first("LLEN other"), 1);
  EXPECT_EQ(first("INFO clients").get_info_field("blocked_clients"), "0");
}

TEST_F(ClusterTest, ReplacedLeaderAcknowledgesNothingAndDiscardsUncommittedChanges) {
  TestNode& first = add_active_node();
  first("LOCK k a");
  TestNode& second = add_active_node();
  TestClient& client = first.connect();
  client.send("TOUCH k a");
  client.send("LOCK unwritten a");
  first.step();
  EXPECT_TRUE(client.receive().is_error_with("TRYAGAIN"));
  EXPECT_TRUE(client.receive().is_error_with("TRYAGAIN"));
  EXPECT_TRUE(client.is_closed());

  EXPECT_EQ(second("UNLOCK k a"), 1);
  first.catch_up();
  EXPECT_TRUE(first("ISLOCKED k").is_error_with("READONLY", "node:2"));
  first.step_until_role(Role::active);
  EXPECT_EQ(first("MISLOCKED k unwritten"), "[0, 0]");
  EXPECT_EQ(add_active_node()("DBSIZE"), 0);
}

TEST_F(ClusterTest, WriteWithLostResponseIsRetriedIdempotently) {
  TestNode& active = add_active_node();
  active("DBSIZE");
  const LeaderRecord before = get_leader_record();
  TestClient& client = active.connect();
  client.send("LOCK k a");
  active.etcd_client.drops_responses = true;
  for (int i = 0; i < 3; ++i) active.step();
  EXPECT_EQ(client.try_receive(), std::nullopt);

  // The retried write is not a read barrier for this later request.
  client.send("ISLOCKED k");
  active.etcd_client.drops_responses = false;
  active.step();
  EXPECT_TRUE(client.receive().is_integer());
  EXPECT_EQ(client.try_receive(), std::nullopt);
  EXPECT_EQ(get_leader_record().last_entry, before.last_entry + 1);
  EXPECT_EQ(get_leader_record().epoch, before.epoch);
}

TEST_F(ClusterTest, ElectionWithLostResponseSucceedsInSameEpoch) {
  add_active_node()("LOCK k a");
  TestNode& next = add_node();
  next.etcd_client.drops_responses = true;
  next.step_until([&] { return get_leader_record().epoch == 2; });
  EXPECT_EQ(next.role(), Role::standby);
  next.etcd_client.drops_responses = false;
  next.step_until_role(Role::active);
  EXPECT_EQ(get_leader_record().epoch, 2U);
  EXPECT_EQ(next("TOUCH k a"), 1);
}

TEST_F(ClusterTest, PartitionFromEtcdReturnsTryAgainUntilNodeRecovers) {
  TestNode& active = add_active_node();
  active("LOCK k a");
  TestClient& waiter = active.connect();
  waiter.send("LOCK k b BLOCK 0");
  active.etcd_client.is_partitioned = true;
  const Instant partition_time = active.server.clock.now();
  EXPECT_TRUE(active("TOUCH k a").is_error_with("TRYAGAIN"));
  EXPECT_LT(active.server.clock.now() - partition_time, std::chrono::seconds(3));
  EXPECT_TRUE(waiter.receive().is_error_with("TRYAGAIN"));
  EXPECT_TRUE(active("LOCK other a").is_error_with("TRYAGAIN"));
  EXPECT_EQ(active("SENTINEL GET-MASTER-ADDR-BY-NAME test"), "nil");
  active.step_until([&] { return waiter.is_closed(); });

  active.etcd_client.is_partitioned = false;
  active.step_until_role(Role::active);
  EXPECT_EQ(active("MISLOCKED k other"), "[1, 0]");
}

TEST_F(ClusterTest, FullBacklogRejectsGrantsUntilBatchIsTaken) {
  TestNode& active = add_active_node();
  active("LOCK k a");
  active.node.log().append(std::string(limits::max_log_backlog_bytes, 'x'), SyncMode::deferred);
  TestClient& client = active.connect();
  client.send("LOCK other a");
  client.send("TOUCH k a");
  active.node.log().take_batch();
  client.send("LOCK other a");
  EXPECT_TRUE(active.wait_for_reply(client).is_error_with("OOM", "etcd"));
  EXPECT_EQ(client.receive(), 1);
  EXPECT_TRUE(client.receive().is_integer());
}

TEST_F(ClusterTest, StandbyReportsActiveNodeAndPublishesSwitchMaster) {
  add_active_node();
  TestNode& standby = add_node();
  standby.catch_up();
  EXPECT_EQ(standby("ROLE"), "[slave, node, 1, connected, 0]");
  EXPECT_EQ(standby("SENTINEL GET-MASTER-ADDR-BY-NAME test"), "[node, 1]");
  TestClient& subscriber = standby.connect();
  subscriber("SUBSCRIBE +switch-master");
  add_active_node();
  EXPECT_EQ(standby.wait_for_reply(subscriber)[2], "test node 1 node 3");
}

}  // namespace
}  // namespace holdfast::test
