#include "server/commands/object_access.hpp"

#include "server/commands/string_checks.hpp"

namespace holdfast {
namespace {

Status check_object_type(const ObjectEntry& entry) {
  const LeaseEntry& lease_entry = entry.lease_entry();
  if (!lease_entry.is_held() || entry.object().type() == entry.type()) return {};
  return make_wrong_type_error(lease_entry);
}

ObjectEntry open_for_change(const Call& call, ObjectType type, std::size_t key_index) {
  call.transaction().enable_rollback();
  return call.transaction().open_object(call.keys[key_index], type);
}

}  // namespace

Result<const Object*> find_object(const Call& call, ObjectType type, std::size_t key_index) {
  const ObjectEntry entry = call.transaction().open_object(call.keys[key_index], type);
  RETURN_IF_ERROR(check_object_type(entry));
  if (!entry.object().empty()) call.executor.atomic_run().has_found_object = true;
  return &entry.object();
}

Result<ObjectWriter> ObjectWriter::open(const Call& call, ObjectType type, std::size_t key_index) {
  const ObjectEntry entry = open_for_change(call, type, key_index);
  RETURN_IF_ERROR(check_object_type(entry));
  // The log reserves space for deleting each key, but not for removing its elements one at a time.
  if (!call.store().has_log_headroom()) return make_log_full_error(call);
  return ObjectWriter(call, entry);
}

Result<ObjectWriter> ObjectWriter::open_destination(const Call& call, ObjectType type,
                                                    std::size_t key_index) {
  ObjectEntry entry = open_for_change(call, type, key_index);
  LeaseEntry& lease_entry = entry.lease_entry();
  RETURN_IF_ERROR(check_exclusive(lease_entry));
  if (entry.object().type() == type) {
    const Handle handle = lease_entry.get_first_holder();
    RETURN_IF_ERROR(check_expiry(call, infinite_ttl, &lease_entry.record(handle)));
    RETURN_IF_ERROR(check_renewal_capacity(call, lease_entry.record(handle), infinite_ttl));
    lease_entry.set_expiry(handle, infinite_ttl);
  } else if (lease_entry.is_held()) {
    RETURN_IF_ERROR(authorize_if_forced(call, lease_entry, false));
    delete_holder(lease_entry, false);
  }
  return open(call, type, key_index);
}

Status ObjectWriter::put(std::string_view member, std::string_view value) {
  RETURN_IF_ERROR(check_max_size("member", member, limits::max_element_bytes));
  RETURN_IF_ERROR(check_max_size("value", value, limits::max_element_bytes));
  const LeaseEntry& lease_entry = entry_.lease_entry();
  const Element* const current = object().find(member);
  if (current == nullptr || current->value() != value) {
    if (lease_entry.in_grace()) RETURN_IF_ERROR(check_grace(current == nullptr));
    const std::size_t old_bytes = current != nullptr ? member.size() + current->value().size() : 0;
    const std::size_t new_bytes = member.size() + value.size();
    RETURN_IF_ERROR(check_growth(old_bytes, new_bytes, current == nullptr));
  } else if (entry_.type() != ObjectType::hash) {
    // In Redis, only a hash counts an equal value as a write for WATCH.
    return {};
  }
  entry_.put(member, value);
  constexpr std::size_t puts_per_time_check = 1024;
  if (++put_count_ % puts_per_time_check == 0) RETURN_IF_ERROR(check_transaction_time(call_));
  return check_transaction_size(call_);
}

Result<std::string_view> ObjectWriter::pop(ListEnd end) {
  // An element can be a permit, which a holder that the server has forgotten may have taken.
  if (entry_.lease_entry().in_grace() && call_.store().may_have_lost_long_keys()) {
    return make_grace_error(call_);
  }
  const Element& element = object().get_end(end);
  entry_.erase(element.member());
  return element.value();
}

// A new member admits a holder, as a new key does. After a power loss every object is complete, so
// its values may change and a release may signal through a list. Otherwise only a score may change,
// which is how a holder renews.
Status ObjectWriter::check_grace(bool is_new_member) const {
  const bool is_allowed = call_.store().may_have_lost_long_keys()
                              ? !is_new_member && entry_.type() == ObjectType::sorted_set
                              : !is_new_member || entry_.type() == ObjectType::list;
  if (is_allowed) return {};
  return make_grace_error(call_);
}

Status ObjectWriter::check_growth(std::size_t old_bytes, std::size_t new_bytes,
                                  bool is_new_member) const {
  const std::size_t added_bytes = new_bytes - std::min(old_bytes, new_bytes);
  if (is_new_member && object().size() >= limits::max_object_members) {
    return refuse("the {} has reached the limit of {} elements", get_type_name(entry_.type()),
                  limits::max_object_members);
  }
  if (object().byte_count() + added_bytes > limits::max_object_bytes) {
    return refuse("the {} would exceed the limit of {} MiB", get_type_name(entry_.type()),
                  limits::max_object_bytes / limits::mib);
  }
  const LeaseEntry& lease_entry = entry_.lease_entry();
  if (!lease_entry.is_held()) {
    if (lease_entry.has_waiters()) return make_handoff_error();
    RETURN_IF_ERROR(check_expiry(call_, infinite_ttl, nullptr));
    // This follows any step of the wall clock while it still can at once.
    call_.store().server_time().get_offset(call_.transaction().now());
  }
  // A renewal can lengthen a number by a digit, and must work at --max-memory.
  const bool needs_memory = is_new_member || added_bytes > 1;
  const Key& key = lease_entry.key();
  const AllocationSizes sizes{
      .record_bytes = lease_entry.is_held() ? 0 : sizeof(Record) + key.name.size() + sizeof(void*),
      .block_bytes = sizeof(Element) + new_bytes};
  return check_capacity(call_, needs_memory ? AcquireDecision::grant : AcquireDecision::raise_ttl,
                        {&key, sizes});
}

}  // namespace holdfast
