#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace holdfast {

// A request timed out or failed. It may still have taken effect.
struct EtcdError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The subset of the etcd API that failover uses. Each call blocks for a bounded time, and throws
// EtcdError on failure.
class Etcd {
 public:
  struct KeyValue {
    std::string key;
    std::string value;
  };
  struct Range {
    std::string begin_key;
    std::string end_key;  // exclusive
  };

  // If `key` has the value `expected` (or is absent, if `expected` is nullopt), atomically sets it
  // to `value` and applies `put` and `erase`.
  struct CompareAndSwap {
    std::string key;
    std::optional<std::string> expected;
    std::string value;
    std::optional<KeyValue> put;
    std::optional<Range> erase;
  };

  virtual ~Etcd() = default;

  // Returns the value of `swap.key` after the transaction, whether or not the comparison succeeded.
  virtual std::optional<std::string> compare_and_swap(const CompareAndSwap& swap) = 0;

  struct ReadResult {
    std::optional<std::string> value;
    std::vector<KeyValue> key_values;
  };
  // Reads `key` and `range` at the same revision.
  virtual ReadResult read(const std::string& key, const Range& range) = 0;

  // Compacts etcd's history, discarding overwritten and deleted values.
  virtual void compact() = 0;
};

struct EtcdOptions {
  std::vector<std::string> urls;
  std::string ca_cert_file;  // if empty, the system's CA certificates are used
  std::string cert_file;
  std::string key_file;
};

// Returns a client for etcd's HTTP/JSON gateway, which switches to the next URL after a failure.
// Throws if a URL or a certificate in `options` is invalid.
std::unique_ptr<Etcd> connect_to_etcd(const EtcdOptions& options);

}  // namespace holdfast
