#include "server/http/lease_search.hpp"

#include <cstring>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "protocol/text.hpp"
#include "server/base/escape.hpp"
#include "server/base/limits.hpp"

namespace holdfast {

LeaseSearch::LeaseSearch(ServerState& server, UserRegistry::UserPtr user, std::string query)
    : server_(server),
      user_(std::move(user)),
      query_(std::move(query)),
      transaction_(server.store),
      deadline_(server.store.clock().now() + limits::search_timeout) {
  std::ranges::transform(query_, std::back_inserter(lowercase_query_), to_lower);
  is_digest_query_ = lowercase_query_.starts_with(owner_digest_prefix);
  for (const Glob& glob : user_->key_patterns) pattern_bytes_ += glob.pattern().size();
}

std::optional<WebResponse> LeaseSearch::step() {
  Store& store = server_.store;
  const Instant now = store.clock().now();
  // The committed LSN is read before the role, so that a commit from a later leadership term is not
  // attributed to the current term.
  const bool is_committed = is_scan_finished_ && store.committed_lsn() >= required_lsn_;
  if (server_.node.role != Role::active)
    return WebResponse{503, "Only the active node lists leases.\n"};
  if (is_committed) return WebResponse{200, format_json(), json_content_type};

  if (is_scan_finished_) {
    if (now >= deadline_) return WebResponse{503, "The log is not committing changes.\n"};
  } else if (cursor_.is_done() || now >= deadline_) {
    // Like any reply, the response is deferred until the changes that it reflects are committed,
    // so it never shows state that a crash could roll back.
    is_scan_finished_ = true;
    store.flush();
    deadline_ = now + limits::search_timeout;
  } else {
    transaction_.set_time(now);
    scan_slices();
  }
  return std::nullopt;
}

void LeaseSearch::scan_slices() {
  // A shard stays locked for one slice. One unit of budget is about the cost of reading a record.
  constexpr std::size_t slice_budget = 1024;
  constexpr std::size_t slices_per_step = 16;
  for (std::size_t i = 0; i < slices_per_step && !cursor_.is_done(); ++i) {
    std::size_t budget = slice_budget;
    const auto visit = std::bind_front(&LeaseSearch::visit_lease, this);
    required_lsn_ = std::max(required_lsn_, cursor_.step(transaction_, budget, visit));
  }
}

std::size_t LeaseSearch::visit_lease(const Shard& shard, Handle handle) {
  const Record& record = shard.record(handle);
  std::size_t cost = 1 + pattern_bytes_ * record.key().size() / 512;
  if (!user_->can_read_key(record.key())) return cost;
  if (!query_.empty()) {
    const Lease lease = shard.get_lease(handle);
    cost += 2 + (record.size() + lease.label.size()) / 32 + (is_digest_query_ ? 16 : 0);
    if (!matches_query(lease)) return cost;
  }

  ++match_count_;
  const std::pair grant_order(shard.now() - record.get_age(shard.now()), record.token());
  if (oldest_matches_.size() == limits::max_listed_leases) {
    if (grant_order >= oldest_matches_.front().grant_order) return cost;
    std::ranges::pop_heap(oldest_matches_, {}, &Match::grant_order);
    oldest_matches_.pop_back();
  }
  Lease lease = shard.get_lease(handle);
  const bool shows_owner = is_owner_visible(lease);
  const auto take_string = [](std::string_view& text) {
    return std::string(std::exchange(text, {}));
  };
  Match match{
      grant_order, {}, take_string(lease.key), take_string(lease.owner), take_string(lease.label),
      shows_owner};
  match.lease = lease;
  oldest_matches_.push_back(std::move(match));
  std::ranges::push_heap(oldest_matches_, {}, &Match::grant_order);
  return cost + 16;
}

bool LeaseSearch::is_owner_visible(const Lease& lease) const {
  return user_->can_force || lease.is_string_key || lease.object_type != ObjectType::none ||
         lease.owner == query_;
}

bool LeaseSearch::matches_query(const Lease& lease) {
  if (is_digest_query_ && !lease.is_string_key && lease.object_type == ObjectType::none &&
      server_.owner_hasher.compute_digest(lease.owner).starts_with(lowercase_query_)) {
    return true;
  }
  // A substring match on a hidden owner would reveal it one byte at a time.
  const std::string_view owner = is_owner_visible(lease) ? lease.owner : std::string_view();
  return std::ranges::any_of(std::array{lease.key, lease.label, owner}, [&](auto field) {
    if (field.size() < query_.size()) return false;
    lowercase_field_.resize(field.size());
    std::ranges::transform(field, lowercase_field_.begin(), [](char c) { return to_lower(c); });
    // Unlike find(), memmem() takes linear time in the worst case.
    return ::memmem(lowercase_field_.data(), lowercase_field_.size(), lowercase_query_.data(),
                    query_.size()) != nullptr;
  });
}

std::string LeaseSearch::format_json() {
  std::ranges::sort_heap(oldest_matches_, {}, &Match::grant_order);
  boost::json::array leases;
  for (const auto& [grant_order, lease, key, owner, label, shows_owner] : oldest_matches_) {
    const bool has_expiry = lease.remaining_ttl != infinite_ttl;
    leases.emplace_back(boost::json::object{
        {"db", lease.db},
        {"key", escape_for_display(key)},
        {"owner",
         shows_owner ? escape_for_display(owner) : server_.owner_hasher.compute_digest(owner)},
        {"label", escape_for_display(label)},
        {"token", std::to_underlying(lease.token)},
        {"shared", lease.mode == Mode::shared},
        {"limit", is_limit(lease.mode) ? static_cast<std::uint32_t>(lease.mode) : 0},
        {"revoked", lease.revoked},
        {"age_ms", lease.age.count()},
        {"ttl_ms", has_expiry ? lease.remaining_ttl.count() : -1},
        {"lease_ms", has_expiry ? lease.ttl.count() : -1},
    });
    if (lease.object_type != ObjectType::none) {
      leases.back().as_object()["type"] =
          boost::json::string_view(get_type_name(lease.object_type));
    }
  }
  return boost::json::serialize(boost::json::object{
      {"matches", match_count_}, {"complete", cursor_.is_done()}, {"leases", std::move(leases)}});
}

}  // namespace holdfast
