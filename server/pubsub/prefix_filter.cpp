#include "server/pubsub/prefix_filter.hpp"

#include <xxhash.h>

namespace holdfast {

void PrefixFilter::add(std::string_view prefix) {
  prefix = prefix.substr(0, max_prefix_size);
  ++bucket_counts_[get_bucket_index(prefix)];
  ++counts_by_size_[prefix.size()];
  size_mask_ |= std::uint64_t{1} << prefix.size();
}

void PrefixFilter::remove(std::string_view prefix) {
  prefix = prefix.substr(0, max_prefix_size);
  --bucket_counts_[get_bucket_index(prefix)];
  if (--counts_by_size_[prefix.size()] == 0) size_mask_ &= ~(std::uint64_t{1} << prefix.size());
}

std::size_t PrefixFilter::get_bucket_index(std::string_view prefix) {
  return XXH3_64bits(prefix.data(), prefix.size()) % bucket_count;
}

}  // namespace holdfast
