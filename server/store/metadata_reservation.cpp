#include "server/store/metadata_reservation.hpp"

#include <algorithm>
#include <utility>

namespace holdfast {
namespace {

// One second of the clock. A power loss skips to the ceiling, so the block must be small for tokens
// to stay behind the clock.
constexpr std::uint64_t token_block_size = 1'000'000;

bool covers_ttl(const StoreMetadata& metadata, Duration ttl, bool is_durable) {
  if (ttl == infinite_ttl) return metadata.has_no_expiry;
  return ttl <= metadata.max_ttl &&
         (is_durable || ttl <= metadata.max_short_ttl || ttl > metadata.sync_above);
}

}  // namespace

Token make_token_from_clock(const Clock& clock) {
  using namespace std::chrono;
  const auto now = floor<microseconds>(clock.wall_time());
  if (now < sys_days(2020y / 1 / 1) || now > sys_days(2200y / 1 / 1)) return Token{1};
  return Token{static_cast<std::uint64_t>(now.time_since_epoch().count())};
}

StoreMetadata MetadataReservation::begin(Log& log, StoreMetadata metadata,
                                         const TtlSummary& restored_ttls, Duration ttl_limit) {
  const std::scoped_lock lock(mutex_);
  log_ = &log;
  metadata_ = metadata;
  sync_above_ = metadata.sync_above;
  ttl_limit_ = ttl_limit;
  raise_token_ceiling(metadata.next_token);
  raise_ttl_bounds(restored_ttls.max_ttl, true);
  raise_ttl_bounds(restored_ttls.max_short_ttl, false);
  metadata_.has_no_expiry = restored_ttls.has_no_expiry;
  reservations_ = {{0, metadata_}};
  drop_committed_reservations();
  return metadata_;
}

[[gnu::noinline]] LogSequenceNumber MetadataReservation::extend_reservation(Token token,
                                                                            Duration ttl,
                                                                            bool is_durable) {
  const std::scoped_lock lock(mutex_);
  const StoreMetadata previous = metadata_;
  if (token >= raise_threshold_) raise_token_ceiling(token);
  raise_ttl_bounds(ttl, is_durable);
  if (metadata_ != previous)
    reservations_.push_back({log_metadata(SyncMode::immediate), metadata_});
  drop_committed_reservations();

  const auto covering = std::ranges::find_if(reservations_, [&](const Reservation& reservation) {
    return token < reservation.metadata.token_ceiling &&
           covers_ttl(reservation.metadata, ttl, is_durable);
  });
  return covering == reservations_.begin() ? 0 : covering->lsn;
}

// Reserving tokens up to the clock's value is free, since a restart begins there anyway. The next
// block is reserved halfway through the current one, so that no grant has to wait for its sync.
void MetadataReservation::raise_token_ceiling(Token used_token) {
  const Token block_end{std::to_underlying(used_token) + token_block_size};
  metadata_.token_ceiling = std::min(
      max_token, std::max({metadata_.token_ceiling, block_end, make_token_from_clock(clock_)}));
  raise_threshold_ =
      Token{(std::to_underlying(used_token) + std::to_underlying(metadata_.token_ceiling)) / 2};
}

void MetadataReservation::raise_ttl_bounds(Duration ttl, bool is_durable) {
  if (ttl == infinite_ttl) {
    metadata_.has_no_expiry = true;
    return;
  }
  const Duration bound = std::min(2 * ttl, ttl <= ttl_limit_ ? ttl_limit_ : infinite_ttl);
  if (ttl > metadata_.max_ttl) metadata_.max_ttl = bound;
  if (!is_durable && ttl > metadata_.max_short_ttl && ttl <= sync_above_) {
    metadata_.max_short_ttl = std::min(bound, sync_above_);
  }
}

LeaseBounds MetadataReservation::get_bounds() const {
  const std::scoped_lock lock(mutex_);
  return {metadata_.token_ceiling, metadata_.max_ttl, metadata_.has_no_expiry};
}

// The bound keeps covering the run's short TTLs up to a minute, so that a store which is often
// empty does not sync before each grant. It falls only by half or more, so that it is stable under
// a steady load.
StoreMetadata MetadataReservation::with_lower_bounds(StoreMetadata metadata,
                                                     const TtlSummary& ttls) const {
  const Duration min_bound = std::min<Duration>(metadata_.max_short_ttl, std::chrono::minutes(1));
  const Duration bound = std::max(ttls.max_ttl, min_bound);
  if (2 * bound < metadata_.max_ttl) metadata.max_ttl = std::min(metadata.max_ttl, bound);
  metadata.has_no_expiry = metadata.has_no_expiry && ttls.has_no_expiry;
  return metadata;
}

bool MetadataReservation::can_lower_bounds(const TtlSummary& ttls) const {
  const std::scoped_lock lock(mutex_);
  return with_lower_bounds(metadata_, ttls) != metadata_;
}

void MetadataReservation::lower_bounds(const TtlSummary& ttls) {
  const std::scoped_lock lock(mutex_);
  for (Reservation& reservation : reservations_) {
    reservation.metadata = with_lower_bounds(reservation.metadata, ttls);
  }
  metadata_ = with_lower_bounds(metadata_, ttls);
  drop_committed_reservations();
  log_metadata(SyncMode::deferred);
}

LogSequenceNumber MetadataReservation::log_metadata(SyncMode sync_mode) {
  RecordWriter writer;
  writer.add(metadata_);
  return log_->append(writer.bytes(), sync_mode);
}

void MetadataReservation::drop_committed_reservations() {
  while (reservations_.size() > 1 && reservations_[1].lsn <= log_->committed_lsn()) {
    reservations_.pop_front();
  }
  const StoreMetadata& committed = reservations_.front().metadata;
  token_watermark_ = std::min(raise_threshold_, committed.token_ceiling);
  committed_short_bound_ = std::min(committed.max_short_ttl, committed.max_ttl);
  committed_long_bound_ = committed.max_ttl;
  committed_no_expiry_bound_ = committed.has_no_expiry ? infinite_ttl : Duration{};
}

}  // namespace holdfast
