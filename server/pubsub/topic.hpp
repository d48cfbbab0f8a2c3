#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "server/base/glob.hpp"
#include "server/pubsub/channel_names.hpp"

namespace holdfast {

// A literal part of a pattern, by which PatternIndex finds it.
struct PatternAnchor {
  static constexpr std::size_t max_size = 256;

  std::string text;  // reversed if it is a suffix
  bool is_suffix = false;
};

struct CompiledPattern {
  explicit CompiledPattern(std::string_view pattern);

  Glob glob;
  PatternAnchor anchor;
};

// A channel or a pattern that has subscribers. The ChannelStore keeps one for each name, and frees
// it with its last subscription.
struct Topic {
  Topic(SubscriptionKind kind, std::string_view topic_name);

  SubscriptionKind kind() const {
    return pattern != nullptr ? SubscriptionKind::pattern : SubscriptionKind::channel;
  }
  // The cost of matching a pattern against `channel`, in units of about a nanosecond.
  std::size_t get_match_cost(std::string_view channel) const {
    return 32 + pattern->glob.count_steps(channel.size());
  }
  // Estimates the memory of one subscription: the copies of the name, and a node in each index.
  std::size_t estimate_subscription_bytes() const;

  // These do not change, so any thread that has a subscription may read them.
  const std::string name;
  const std::unique_ptr<const CompiledPattern> pattern;  // nullptr for a channel
  const bool is_for_sentinel;                            // see is_sentinel_subscription()
  std::uint64_t id = 0;

  // These belong to the ChannelStore.
  std::size_t subscription_count = 0;
  bool has_overflowed = false;
};

}  // namespace holdfast
