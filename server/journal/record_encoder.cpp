// Encodes log records.
#include <cstring>

#include <boost/endian/conversion.hpp>

#include "server/base/limits.hpp"
#include "server/journal/record_format.hpp"

namespace holdfast {

namespace {

constexpr std::size_t max_varint_size = 10;
// The type, and the size as a two-byte varint, so that it can be filled in after the fields.
constexpr std::size_t record_header_size = 3;
// An object's record has a five-byte size, and at most this much beside its text and its elements.
constexpr std::size_t object_size_field_size = 5;
constexpr std::size_t max_object_header_size = 16 * max_varint_size;
static_assert(limits::max_key_bytes + limits::max_owner_bytes + limits::max_label_bytes +
                  limits::max_user_name_bytes + 16 * max_varint_size <
              (1U << 14));

char* write_field(char* out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

char* write_field(char* out, Duration duration) {
  return write_field(out, static_cast<std::uint64_t>(duration.count()));
}

char* write_field(char* out, Token token) {
  boost::endian::store_little_u64(reinterpret_cast<unsigned char*>(out), std::to_underlying(token));
  return out + token_size;
}

char* write_field(char* out, std::string_view text) {
  out = write_field(out, text.size());
  if (text.empty()) return out;
  // GCC would compile memcpy here to a `rep movs` instruction, which has a high startup cost.
  std::memmove(out, text.data(), text.size());
  return out + text.size();
}

// A string that is left out if it is empty. A flag tells whether it is present.
struct OptionalString {
  std::string_view text;
};

char* write_field(char* out, OptionalString field) {
  return field.text.empty() ? out : write_field(out, field.text);
}

// Writes `value` as a varint of exactly `size` bytes.
void write_padded_varint(char* out, std::size_t value, std::size_t size) {
  for (; size > 1; --size, value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out = static_cast<char>(value);
}

// Calls `write` with the fields of a put.
template <typename Write>
auto with_put_fields(const Lease& lease, Write write) {
  const bool is_distant = lease.ttl == infinite_ttl && lease.remaining_ttl != infinite_ttl;
  const std::uint64_t flags =
      lease.db | (lease.revoked ? revoked_flag : 0) | (lease.is_string_key ? string_key_flag : 0) |
      (lease.is_recovered ? recovered_flag : 0) | (lease.is_durable ? durable_flag : 0) |
      (is_distant ? distant_flag : 0) | (lease.user.empty() ? 0 : user_flag);
  return write(flags, lease.token, static_cast<std::uint64_t>(lease.mode), lease.ttl,
               is_distant ? lease.remaining_ttl : lease.ttl - lease.remaining_ttl, lease.age,
               lease.key, lease.owner, lease.label, OptionalString{lease.user});
}

}  // namespace

template <typename... Fields>
void RecordWriter::write(RecordType type, std::size_t text_size, Fields... fields) {
  char* const header =
      reserve(record_header_size + text_size + sizeof...(fields) * max_varint_size);
  char* out = header + record_header_size;
  ((out = write_field(out, fields)), ...);
  const auto fields_size = static_cast<std::size_t>(out - header) - record_header_size;
  header[0] = static_cast<char>(type);
  write_padded_varint(header + 1, fields_size, record_header_size - 1);
  size_ += record_header_size + fields_size;
}

void RecordWriter::add(const Lease& lease) {
  with_put_fields(lease, [&](auto... fields) {
    write(RecordType::put,
          lease.key.size() + lease.owner.size() + lease.label.size() + lease.user.size(),
          fields...);
  });
}

[[gnu::noinline]] void RecordWriter::add(const ObjectChanged& changed) {
  const Lease& lease = changed.lease;
  std::size_t max_size =
      max_object_header_size + lease.key.size() + lease.label.size() + lease.user.size();
  for (const ElementUpdate& update : changed.updates) {
    max_size += 2 * max_varint_size + update.member.size() + update.value.value_or("").size();
  }
  char* const header = reserve(max_size);
  char* const first_field = header + 1 + object_size_field_size;
  char* out = first_field;
  const auto write_fields = [&out](auto... fields) { ((out = write_field(out, fields)), ...); };
  with_put_fields(lease, write_fields);
  write_fields(std::uint64_t{std::to_underlying(lease.object_type)},
               std::uint64_t{changed.is_whole}, changed.updates.size());
  for (const ElementUpdate& update : changed.updates) {
    write_fields(update.member, update.value ? update.value->size() + 1 : 0);
    if (update.value) out += update.value->copy(out, update.value->size());
  }
  header[0] = static_cast<char>(RecordType::object_changed);
  write_padded_varint(header + 1, static_cast<std::size_t>(out - first_field),
                      object_size_field_size);
  size_ += static_cast<std::size_t>(out - header);
}

void RecordWriter::add(const LeaseEnded& ended) {
  write(RecordType::lease_ended, ended.key.size(), std::uint64_t{ended.db}, ended.token, ended.key);
}

void RecordWriter::add(const StoreMetadata& metadata) {
  write(RecordType::metadata, 0, metadata.run_id, metadata.token_ceiling, metadata.sync_above,
        metadata.max_short_ttl, metadata.grace_end, static_cast<std::uint64_t>(metadata.state),
        metadata.next_token, metadata.max_ttl,
        (metadata.has_no_expiry ? no_expiry_flag : 0) |
            (metadata.may_have_lost_long_keys ? lost_long_keys_flag : 0),
        metadata.time_offset, metadata.time_lag, metadata.boot_id, metadata.boot_time);
}

void RecordWriter::add(const ShortLeasesDropped& dropped) {
  write(RecordType::short_leases_dropped, 0, dropped.max_ttl);
}

void RecordWriter::add(const Checkpoint& checkpoint) {
  write(RecordType::checkpoint, 0, checkpoint.segment_number);
}

void RecordWriter::add(const LeasesExtended& /*extended*/) {
  write(RecordType::leases_extended, 0);
}

void RecordWriter::clear() {
  size_ = 0;
  if (buffer_.size() > limits::mib) buffer_ = std::vector<char>();
}

}  // namespace holdfast
