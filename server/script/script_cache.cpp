#include "server/script/script_cache.hpp"

#include <algorithm>

#include "server/base/limits.hpp"

namespace holdfast::script {

void ScriptCache::add(const Digest& digest, std::string_view text, Origin origin) {
  const std::scoped_lock lock(mutex_);
  const std::pair priority{origin, ++add_count_};
  if (const auto found = scripts_.find(digest); found != scripts_.end()) {
    found->second.priority = std::max(found->second.priority, priority);
    return;
  }
  while (scripts_.size() >= limits::max_cached_scripts ||
         total_bytes_ + text.size() > limits::max_cached_script_bytes) {
    const auto victim = std::ranges::min_element(
        scripts_, {}, [](const auto& item) { return item.second.priority; });
    total_bytes_ -= victim->second.text.size();
    scripts_.erase(victim);
    ++generation_;
  }
  scripts_.emplace(digest, Script{std::string(text), priority});
  total_bytes_ += text.size();
}

bool ScriptCache::contains(const Digest& digest) const {
  const std::scoped_lock lock(mutex_);
  return scripts_.contains(digest);
}

std::optional<std::string> ScriptCache::find(const Digest& digest) const {
  const std::scoped_lock lock(mutex_);
  const auto found = scripts_.find(digest);
  return found != scripts_.end() ? std::optional(found->second.text) : std::nullopt;
}

void ScriptCache::clear() {
  const std::scoped_lock lock(mutex_);
  scripts_.clear();
  total_bytes_ = 0;
  ++generation_;
}

}  // namespace holdfast::script
