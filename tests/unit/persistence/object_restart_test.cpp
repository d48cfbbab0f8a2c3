// What a restart keeps of hashes, sets, sorted sets and lists, and of the keys written with them.
#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

struct ObjectRestartTest : DurabilityTest {
  // Sends `requests`, which are separated by semicolons, as the redis.call()s of one script.
  TestClient& send_script(std::string_view requests) {
    TestClient& client = server->connect();
    client.send_bytes(encode_request(StringList{"EVAL", R"(
      local reply
      for request in string.gmatch(ARGV[1], '[^;]+') do
        local arguments = {}
        for argument in string.gmatch(request, '%S+') do arguments[#arguments + 1] = argument end
        reply = redis.call(unpack(arguments))
      end
      return reply)",
                                                "0", std::string(requests)}));
    return client;
  }
  Reply run_script(std::string_view requests) {
    TestClient& client = send_script(requests);
    run_pending_syncs();
    return client.receive();
  }
  std::uint64_t get_bytes_written() {
    return durable_store->journal().get_file_stats()->bytes_written;
  }
  void expect_objects() {
    EXPECT_EQ(call("HGETALL h"), "[a, 3, c, 1]");
    EXPECT_EQ(call("SMEMBERS s"), "[b]");
    EXPECT_EQ(call("ZRANGE z 0 -1 WITHSCORES"), "[b, -2, a, 1.5]");
    EXPECT_EQ(call("LRANGE l 0 -1"), "[z, a, c]");
    EXPECT_EQ(call("DBSIZE"), 4);
  }
};

TEST_F(ObjectRestartTest, EveryTypeSurvivesEveryRestartAndCompaction) {
  run_script(
      "HSET h a 1 b 1; SADD s a b; ZADD z 1.5 a 2 b; RPUSH l a b c d; SADD gone a; PEXPIRE h 9000");
  ASSERT_TRUE(durable_store->begin_compaction());
  run_script("HINCRBY h a 2; HDEL h b; HSET h c 1; SREM s a; ZADD z -2 b; SREM gone a");
  run_maintenance();
  run_script("LPUSH l z; LREM l 1 b; RPOP l");
  restart_after_kill();
  expect_objects();
  restart_after_power_loss();
  expect_objects();
  advance_time(1s);
  restart_cleanly();
  expect_objects();
  EXPECT_LE(call("PTTL h").integer(), 8010);
}

TEST_F(ObjectRestartTest, KeysWrittenWithObjectAreSyncedUntilDeleted) {
  call("SET renewed v PX 3000");
  call("SET unrelated v PX 3000");
  TestClient& client = send_script(
      "HSET h f 1; PEXPIRE h 3000; SET timeout 1; PEXPIRE timeout 3000; PEXPIRE renewed 3000");
  EXPECT_EQ(client.try_receive(), std::nullopt);
  run_pending_syncs();
  EXPECT_EQ(client.receive(), 1);
  TestClient& overwriter = send("SET timeout 2 PX 2000");
  EXPECT_EQ(overwriter.try_receive(), std::nullopt);
  run_pending_syncs();

  restart_after_power_loss();
  EXPECT_EQ(call("MGET timeout renewed unrelated"), "[2, v, <grace-period>]");
  EXPECT_EQ(call("PTTL h"), 3000) << "it was never logged without an expiry";
}

TEST_F(ObjectRestartTest, PowerLossWithOnlyObjectsNeedsNoGracePeriod) {
  run_script("HSET h f 1; PEXPIRE h 30000; SET timeout 1 PX 30000");
  restart_after_power_loss();
  EXPECT_EQ(call("EXISTS h timeout free"), 2);
}

TEST_F(ObjectRestartTest, NetRenewalWritesNothing) {
  run_script("HSET h f 1; ZADD z 1 m; SET k v; PEXPIRE h 3000; PEXPIRE z 3000; PEXPIRE k 3000");
  server->advance(2s);
  const std::uint64_t bytes_written = get_bytes_written();
  for (const char* requests :
       {"PEXPIRE h 3000; PEXPIRE k 3000", "HSET h f 1; PEXPIRE h 3000",
        "HINCRBY h f 1; HINCRBY h f -1; HSET h g 1; HDEL h g", "SET k v; PEXPIRE k 3000",
        "PERSIST z; ZADD z 1 m; PEXPIRE z 2500"}) {
    EXPECT_EQ(send_script(requests).receive(), 1) << requests;
    EXPECT_EQ(get_bytes_written(), bytes_written) << requests;
  }
  restart_after_power_loss();
  EXPECT_EQ(call("PTTL z"), 3000);
}

TEST_F(ObjectRestartTest, ChangeToLargeObjectLogsOnlyThatChange) {
  for (int i = 0; i < 500; ++i) send("ZADD z {} member-{}", i, i);
  run_pending_syncs();
  const std::uint64_t bytes_written = get_bytes_written();
  call("ZADD z 7 member-0");
  EXPECT_LT(get_bytes_written() - bytes_written, 200U);
}

TEST_F(ObjectRestartTest, ObjectThatExpiresDuringCompactionIsNotRestoredInPart) {
  run_script("HSET h a 1; PEXPIRE h 100");
  ASSERT_TRUE(durable_store->begin_compaction());
  call("HSET h b 1");
  // No expiry sweep runs, so the end of the object is not logged.
  server->clock.advance(101ms);
  while (durable_store->run_maintenance_step()) {
  }
  restart_after_kill();
  EXPECT_EQ(call("EXISTS h"), 0);
}

TEST_F(ObjectRestartTest, GraceAfterPowerLossAdmitsNoNewHolderButAllowsReleases) {
  run_script("HSET h f 2; ZADD z 1 m; SET permits 1; SET lock v EX 3600");
  call("SET forgotten v PX 3000");
  restart_after_power_loss();
  restart_after_kill();
  for (const char* requests :
       {"HSET new f 1", "HSET h g 1", "ZADD z 1 n", "INCR new", "DEL h; SET marker 1 PX 9",
        "EXISTS forgotten; PEXPIRE forgotten 9"}) {
    EXPECT_TRUE(run_script(requests).is_error_with("TRYAGAIN")) << requests;
  }
  EXPECT_EQ(run_script("HINCRBY h f -1; ZADD z 2 m; INCRBY permits 1; PEXPIRE expired 9; LPUSH "
                       "signal 1; DEL lock"),
            1);
  EXPECT_EQ(call("HGETALL h"), "[f, 1]");
  EXPECT_EQ(run_script("HGET h f; PTTL expired; PEXPIRE expired 9; PEXPIRE h 9000"), 1);
}

TEST_F(ObjectRestartTest, GraceForPossiblyOutdatedStoreAllowsOnlyRenewalsAndRemovals) {
  run_script("HSET h f 2; ZADD z 1 m; SET permits 1; RPUSH l a");
  options.grace = 10s;
  restart_after_kill();
  options.grace = {};
  restart_after_kill();
  for (const char* requests : {"HINCRBY h f -1", "DECR permits", "LPOP l", "LPUSH signal 1"}) {
    EXPECT_TRUE(run_script(requests).is_error_with("TRYAGAIN")) << requests;
  }
  EXPECT_EQ(run_script("ZADD z 2 m; PEXPIRE z 9000; HDEL h f"), 1);
}

TEST_F(ObjectRestartTest, DistantExpiryAndEmptyValueSurviveRestarts) {
  constexpr std::int64_t millennium_seconds = 31'536'000'000;
  server->connect().send_bytes(
      encode_request(StringList{"SET", "k", "", "EX", std::to_string(millennium_seconds)}));
  run_script(std::format("SADD s m; EXPIRE s {}", 2 * millennium_seconds));
  advance_time(20s);
  restart_after_power_loss();
  restart_cleanly();
  EXPECT_EQ(call("GET k"), "");
  EXPECT_EQ(call("TTL k"), millennium_seconds - 20);
  EXPECT_EQ(call("TTL s"), 2 * millennium_seconds - 20);
}

TEST_F(ObjectRestartTest, TimeIgnoresStepWhileServerIsDownInSameBoot) {
  SimulatedMachine simulated_machine;
  SimulatedHost host(2);
  host.machine = &simulated_machine;
  Duration uptime = 1h;
  simulated_machine.get_time = [&] { return uptime; };
  host.start();
  host.call("ZADD z 1 m");
  const Duration time = parse_time(host.call("TIME"));
  uptime += 5s;
  host.wall_clock_offset = 1h;
  host.restart_after_kill();
  EXPECT_EQ(parse_time(host.call("TIME")) - time, 5s);
}

TEST_F(ObjectRestartTest, LibraryLocksAreRenewedAndReleasedOnNearlyFullDisk) {
  run_script("HSET h f 2; ZADD z 1 m; PEXPIRE z 1000; SET permits 1");
  disk.capacity = 16 * limits::mib;
  while (durable_store->journal().reserve_space() && server->store.has_log_space())
    disk.capacity -= 16 * limits::kib;
  for (const char* requests : {"HSET new f 1", "HINCRBY h f 1; SET marker 1 PX 9"}) {
    EXPECT_TRUE(run_script(requests).is_error_with("OOM", "disk")) << requests;
  }
  EXPECT_EQ(run_script("ZADD z 2 m; PEXPIRE z 9000"), 1);
  EXPECT_EQ(run_script("HINCRBY h f -1; SET marker 1 PX 9"), "OK");
  EXPECT_EQ(call("INCRBY permits 1"), 2);
}

TEST_F(ObjectRestartTest, TimeKeepsCatchingUpAcrossRestart) {
  call("ZADD z 1 m");
  server->clock.wall_origin += wall_clock_offset = 1h;
  advance_time(2s);
  const Duration time = parse_time(call("TIME"));
  wall_clock_offset += 2s;
  restart_after_power_loss();
  EXPECT_LT(std::chrono::abs(parse_time(call("TIME")) - time), 50ms);
}

}  // namespace
}  // namespace holdfast::test
