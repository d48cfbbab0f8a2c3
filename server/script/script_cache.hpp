#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_map>

#include "server/script/digest.hpp"

namespace holdfast::script {

// The sources of all cached scripts, shared by all threads. When full, it evicts the oldest script
// added by EVAL, or if there is none, the oldest added by SCRIPT LOAD.
class ScriptCache {
 public:
  enum class Origin : std::uint8_t { eval, load };

  void add(const Digest& digest, std::string_view text, Origin origin);
  bool contains(const Digest& digest) const;
  std::optional<std::string> find(const Digest& digest) const;
  void clear();

  // Changes whenever a script is removed. While it is unchanged, a thread that has found a script
  // here can skip the lookup and its lock.
  std::uint64_t generation() const { return generation_.load(); }

 private:
  struct Script {
    std::string text;
    std::pair<Origin, std::uint64_t> priority;  // the lowest is evicted first
  };

  mutable std::mutex mutex_;
  std::unordered_map<Digest, Script, Digest::Hash> scripts_;
  std::size_t total_bytes_ = 0;
  std::uint64_t add_count_ = 0;
  std::atomic<std::uint64_t> generation_ = 1;
};

}  // namespace holdfast::script
