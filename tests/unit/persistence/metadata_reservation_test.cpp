#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

struct CountingLog final : Log {
  LogSequenceNumber append(std::string_view /*records*/, SyncMode /*commit*/) override {
    return ++last_lsn;
  }
  void flush() override {}
  std::uint64_t get_available_bytes() override { return UINT64_MAX; }
  std::string_view describe_shortage() override { return {}; }
  void commit() { set_committed(last_lsn); }

  LogSequenceNumber last_lsn = 0;
};

TEST(MetadataReservationTest, ReservesNextBlockEarlyAndDefersTokenUntilBlockIsCommitted) {
  const ManualClock clock;
  CountingLog log;
  MetadataReservation reservation(clock);
  const Token first_token = make_token_from_clock(clock);
  const Token ceiling =
      reservation.begin(log, {.sync_above = 60s, .next_token = first_token}, {1s, 1s}, 24h)
          .token_ceiling;
  EXPECT_EQ(reservation.get_required_commit(first_token, 1s), 0U);
  EXPECT_EQ(log.last_lsn, 0U);

  EXPECT_EQ(reservation.get_required_commit(Token{std::to_underlying(ceiling) - 1}, 1s), 0U);
  EXPECT_EQ(log.last_lsn, 1U);
  EXPECT_EQ(reservation.get_required_commit(ceiling, 1s), 1U);
  log.commit();
  EXPECT_EQ(reservation.get_required_commit(ceiling, 1s), 0U);
}

}  // namespace
}  // namespace holdfast::test
