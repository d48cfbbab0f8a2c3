#pragma once

#include "server/journal/records.hpp"

// The constants that the encoder and the decoder of log records share.
namespace holdfast {

enum class RecordType : std::uint8_t {
  put = 1,
  lease_ended,
  metadata,
  short_leases_dropped,
  checkpoint,
  leases_extended,
  object_changed,
  first_ignorable = 64,  // a reader skips an unknown record of this type or a higher one
};

inline constexpr std::uint64_t db_mask = 0x0f;
inline constexpr std::uint64_t revoked_flag = 0x10;
inline constexpr std::uint64_t string_key_flag = 0x20;
inline constexpr std::uint64_t recovered_flag = 0x40;
inline constexpr std::uint64_t durable_flag = 0x80;
inline constexpr std::uint64_t distant_flag = 0x100;
inline constexpr std::uint64_t user_flag = 0x200;
inline constexpr std::uint64_t put_flags_mask = db_mask | revoked_flag | string_key_flag |
                                                recovered_flag | durable_flag | distant_flag |
                                                user_flag;
inline constexpr std::uint64_t no_expiry_flag = 0x01;
inline constexpr std::uint64_t lost_long_keys_flag = 0x02;
inline constexpr Duration max_wall_time{std::int64_t{1} << 53};
inline constexpr std::size_t token_size = 7;

}  // namespace holdfast
