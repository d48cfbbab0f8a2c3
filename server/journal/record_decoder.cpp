// Decodes log records, and rejects any value that does not fit a Record.
#include <algorithm>

#include <boost/endian/conversion.hpp>

#include "server/base/limits.hpp"
#include "server/journal/record_format.hpp"

namespace holdfast {
namespace {

// Decodes fields, and records the first reason why one of them cannot be used.
class FieldReader {
 public:
  FieldReader(std::string_view& bytes, std::uint8_t version) : bytes_(bytes), version_(version) {}

  std::uint8_t version() const { return version_; }
  DecodeStatus status() const { return status_; }
  void require(bool condition, DecodeStatus failure = DecodeStatus::invalid) {
    if (!condition && status_ == DecodeStatus::ok) status_ = failure;
  }
  // Version 1 was never extended, so there an unknown value is corruption.
  void require_known(bool is_known) {
    require(is_known, version_ == 1 ? DecodeStatus::invalid : DecodeStatus::unsupported);
  }

  std::uint64_t read_varint(std::uint64_t max_value = UINT64_MAX) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !bytes_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(read_bytes(1)[0]);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) {
        require(value <= max_value);
        return std::min(value, max_value);
      }
    }
    require(false);
    return 0;
  }

  std::uint64_t read_flags(std::uint64_t known_mask) {
    const std::uint64_t flags = read_varint();
    require_known((flags & ~known_mask) == 0);
    return flags;
  }

  Duration read_duration(Duration max_value = infinite_ttl) {
    return Duration{read_varint(static_cast<std::uint64_t>(max_value.count()))};
  }

  Token read_token() {
    const std::string_view field = read_bytes(token_size);
    if (field.size() < token_size) return Token::none;
    const Token token{
        boost::endian::load_little_u56(reinterpret_cast<const unsigned char*>(field.data()))};
    require(token <= max_token);
    return token;
  }

  std::string_view read_string(std::size_t min_size, std::size_t max_size) {
    const std::string_view field = read_bytes(read_varint(max_size));
    require(field.size() >= min_size);
    return field;
  }

  std::string_view read_bytes(std::size_t size) {
    const std::string_view field = bytes_.substr(0, size);
    require(field.size() == size);
    bytes_.remove_prefix(field.size());
    return field;
  }

 private:
  std::string_view& bytes_;
  std::uint8_t version_;
  DecodeStatus status_ = DecodeStatus::ok;
};

Lease read_put(FieldReader& reader, bool is_object) {
  Lease lease;
  const std::uint64_t flags = reader.read_flags(put_flags_mask);
  lease.db = static_cast<std::uint8_t>(flags & db_mask);
  lease.revoked = (flags & revoked_flag) != 0;
  lease.is_string_key = (flags & string_key_flag) != 0;
  lease.is_recovered = (flags & recovered_flag) != 0;
  lease.is_durable = (flags & durable_flag) != 0;
  lease.token = reader.read_token();
  lease.mode = static_cast<Mode>(reader.read_varint(UINT32_MAX));
  lease.ttl = reader.read_duration();
  if ((flags & distant_flag) != 0) {
    reader.require(lease.ttl == infinite_ttl);
    lease.remaining_ttl = reader.read_duration(max_distant_ttl);
  } else {
    const Duration elapsed = reader.read_duration(lease.ttl);
    lease.remaining_ttl = lease.ttl == infinite_ttl ? infinite_ttl : lease.ttl - elapsed;
  }
  lease.age = reader.read_duration(no_deadline.time_since_epoch());
  lease.key = reader.read_string(1, limits::max_key_bytes);
  lease.owner = reader.read_string(is_object || lease.is_string_key ? 0 : 1,
                                   is_object ? 0 : limits::max_owner_bytes);
  lease.label = reader.read_string(0, limits::max_label_bytes);
  if ((flags & user_flag) != 0) lease.user = reader.read_string(1, limits::max_user_name_bytes);
  return lease;
}

ObjectChanged read_object(FieldReader& reader) {
  ObjectChanged changed{read_put(reader, true)};
  Lease& lease = changed.lease;
  const std::uint64_t type = reader.read_varint();
  reader.require_known(type <= std::to_underlying(ObjectType::list));
  reader.require(type != 0 && lease.mode == Mode::exclusive && lease.is_durable &&
                 !lease.is_string_key);
  lease.object_type = static_cast<ObjectType>(type & UINT8_MAX);
  changed.is_whole = reader.read_varint(1) != 0;
  for (std::uint64_t count = reader.read_varint(); count > 0 && reader.status() == DecodeStatus::ok;
       --count) {
    ElementUpdate& update =
        changed.updates.emplace_back(reader.read_string(0, limits::max_element_bytes));
    // The value's size is stored plus one, and 0 removes the member.
    const std::uint64_t size = reader.read_varint(limits::max_element_bytes + 1);
    if (size > 0) update.value = reader.read_bytes(size - 1);
    reader.require(is_valid_update(lease.object_type, update));
  }
  return changed;
}

StoreMetadata read_metadata(FieldReader& reader) {
  StoreMetadata metadata{.run_id = reader.read_varint(),
                         .token_ceiling = reader.read_token(),
                         .sync_above = reader.read_duration(),
                         .max_short_ttl = reader.read_duration(),
                         .grace_end = reader.read_duration(max_store_time + infinite_ttl),
                         .state = static_cast<RunState>(reader.read_varint(2))};
  // Version 1 lacks the remaining fields. Its TTLs were bounded only by --max-ttl.
  if (reader.version() == 1) {
    metadata.next_token = metadata.token_ceiling;
    metadata.has_no_expiry = metadata.may_have_lost_long_keys = true;
    return metadata;
  }
  metadata.next_token = reader.read_token();
  metadata.max_ttl = reader.read_duration();
  const std::uint64_t flags = reader.read_flags(no_expiry_flag | lost_long_keys_flag);
  metadata.has_no_expiry = (flags & no_expiry_flag) != 0;
  metadata.may_have_lost_long_keys = (flags & lost_long_keys_flag) != 0;
  metadata.time_offset = reader.read_duration(max_wall_time);
  metadata.time_lag = reader.read_duration(max_wall_time);
  metadata.boot_id = reader.read_varint();
  metadata.boot_time = reader.read_duration(max_wall_time);
  return metadata;
}

LogRecord read_fields(RecordType type, FieldReader& reader) {
  switch (type) {
    case RecordType::put:
      return read_put(reader, false);
    case RecordType::object_changed:
      return read_object(reader);
    case RecordType::lease_ended: {
      const auto db = static_cast<std::uint8_t>(reader.read_varint(db_mask));
      const Token token = reader.read_token();
      return LeaseEnded{reader.read_string(1, limits::max_key_bytes), token, db};
    }
    case RecordType::metadata:
      return read_metadata(reader);
    case RecordType::short_leases_dropped:
      return ShortLeasesDropped{reader.read_duration()};
    case RecordType::checkpoint:
      return Checkpoint{reader.read_varint()};
    case RecordType::leases_extended:
      return LeasesExtended{};
    default:
      reader.require_known(false);
      return {};
  }
}

void read_record(FieldReader& reader, std::vector<LogRecord>& records) {
  const auto type = static_cast<RecordType>(reader.read_varint(UINT8_MAX));
  if (reader.version() == 1) return records.push_back(read_fields(type, reader));

  // Bytes after the known fields are ignored.
  std::string_view fields = reader.read_bytes(reader.read_varint());
  if (type >= RecordType::first_ignorable) return;
  FieldReader field_reader(fields, reader.version());
  records.push_back(read_fields(type, field_reader));
  reader.require(field_reader.status() == DecodeStatus::ok, field_reader.status());
}

}  // namespace

DecodeStatus read_records(std::string_view& bytes, std::uint8_t version, std::size_t max_count,
                          std::vector<LogRecord>& records) {
  FieldReader reader(bytes, version);
  for (; max_count > 0 && !bytes.empty() && reader.status() == DecodeStatus::ok; --max_count) {
    read_record(reader, records);
  }
  return reader.status();
}

}  // namespace holdfast
