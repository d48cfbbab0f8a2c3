#include "server/pubsub/topic.hpp"

#include <algorithm>

#include "server/base/limits.hpp"

namespace holdfast {

CompiledPattern::CompiledPattern(std::string_view pattern)
    : glob(pattern, limits::max_channel_bytes) {
  const std::string_view prefix = get_literal_prefix(pattern);
  std::string suffix = glob.get_literal_suffix();
  // Every key has a channel that begins with "__keyspace@DB__:", so that part selects nothing.
  const std::string_view selective_prefix =
      is_reserved_channel(prefix) ? get_channel_key(prefix).value_or("") : prefix;
  anchor.is_suffix = suffix.size() > selective_prefix.size();
  std::ranges::reverse(suffix);
  anchor.text = (anchor.is_suffix ? suffix : prefix).substr(0, PatternAnchor::max_size);
}

Topic::Topic(SubscriptionKind kind, std::string_view topic_name)
    : name(topic_name),
      pattern(kind == SubscriptionKind::pattern ? std::make_unique<CompiledPattern>(topic_name)
                                                : nullptr),
      is_for_sentinel(is_sentinel_subscription(kind, topic_name)) {}

std::size_t Topic::estimate_subscription_bytes() const {
  const std::size_t channel_bytes = name.size() + 512;
  if (pattern == nullptr) return channel_bytes;
  return channel_bytes + name.size() + 3 * pattern->anchor.text.size() + 640 +
         pattern->glob.memory_bytes();
}

}  // namespace holdfast
