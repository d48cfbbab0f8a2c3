#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>

#include "server/pubsub/topic.hpp"

namespace holdfast {

// Groups patterns into buckets by their anchors, so that a channel is matched only against those
// whose anchor it has. The buckets are shared, so that a reader can keep one that is then erased.
//
// Ordered maps are used here and for channels because they never rehash, and have no collisions
// that a client could choose.
template <typename Bucket>
class PatternIndex {
 public:
  Bucket& find_or_insert(const PatternAnchor& anchor) {
    std::shared_ptr<Bucket>& bucket = get_map(anchor)[anchor.text];
    if (bucket == nullptr) bucket = std::make_shared<Bucket>();
    return *bucket;
  }
  void erase(const PatternAnchor& anchor) { get_map(anchor).erase(anchor.text); }

  // Calls `visit(bucket)` for each bucket that may have a pattern that matches `channel`.
  template <typename Visit>
  void for_each_candidate(std::string_view channel, Visit visit) const {
    const auto size =
        static_cast<std::ptrdiff_t>(std::min(channel.size(), PatternAnchor::max_size));
    for_each_prefix(by_prefix_, {channel.begin(), channel.begin() + size}, visit);
    if (by_suffix_.empty()) return;
    for_each_prefix(by_suffix_, std::string(channel.rbegin(), channel.rbegin() + size), visit);
  }

 private:
  using BucketMap = std::map<std::string, std::shared_ptr<Bucket>, std::less<>>;

  BucketMap& get_map(const PatternAnchor& anchor) {
    return anchor.is_suffix ? by_suffix_ : by_prefix_;
  }

  // The last key that is not above `text` is either its longest prefix in `buckets`, or shares that
  // prefix with it. Each iteration shortens `text`.
  template <typename Visit>
  static void for_each_prefix(const BucketMap& buckets, std::string_view text, Visit& visit) {
    for (auto next = buckets.upper_bound(text); next != buckets.begin();
         next = buckets.upper_bound(text)) {
      const auto& [key, bucket] = *std::prev(next);
      if (!text.starts_with(key)) {
        text = {text.begin(), std::ranges::mismatch(text, key).in1};
        continue;
      }
      visit(bucket);
      if (key.empty()) return;
      text = text.substr(0, key.size() - 1);
    }
  }

  BucketMap by_prefix_;
  BucketMap by_suffix_;
};

}  // namespace holdfast
