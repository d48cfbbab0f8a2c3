#pragma once

#include <future>
#include <map>
#include <memory_resource>
#include <mutex>
#include <vector>

#include <unistd.h>

#include "server/keyspace/slab.hpp"

namespace holdfast {

// Allocates the pages of all shards from 2 MiB chunks that the kernel may back with huge pages, so
// a large keyspace causes few page faults and TLB misses. In a virtual machine the first access to
// a huge page can take 20 ms, so another thread makes it, one chunk ahead. A chunk that is needed
// before that thread is done uses small pages.
//
// The lowest chunk with a free page is filled first, so the others drain as the keyspace shrinks.
// An empty chunk is unmapped unless no other chunk has a free page. A few long-lived leases can pin
// many chunks, so free pages beyond `max_cached_pages` are released to the OS individually.
class PagePool final : public std::pmr::memory_resource {
 public:
  explicit PagePool(std::size_t system_page_bytes = static_cast<std::size_t>(::getpagesize()))
      : system_page_bytes_(system_page_bytes) {}
  PagePool(const PagePool&) = delete;
  PagePool& operator=(const PagePool&) = delete;
  ~PagePool() override;

 private:
  static constexpr std::size_t chunk_bytes = 2 * limits::mib;
  static constexpr std::size_t pages_per_chunk = chunk_bytes / Slab::page_bytes;
  static constexpr std::size_t max_cached_pages = limits::max_cached_page_bytes / Slab::page_bytes;

  struct Chunk {
    std::vector<std::uint16_t> free_pages;  // allocated from the back
    std::size_t released_count = 0;  // the first free pages are released; the rest are cached

    std::size_t cached_page_count() const { return free_pages.size() - released_count; }
  };

  void* do_allocate(std::size_t size, std::size_t alignment) override;
  void do_deallocate(void* page, std::size_t size, std::size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
  // These two return nullptr if the system refuses.
  static char* try_map_chunk();
  static char* prepare_huge_chunk();
  char* take_prepared_chunk();
  void add_chunk();
  void release_cached_pages();
  void release_to_os(char* chunk, std::size_t begin_offset, std::size_t end_offset) const;

  std::size_t system_page_bytes_;
  std::mutex mutex_;
  std::map<char*, Chunk> partial_chunks_;
  std::size_t chunk_count_ = 0;
  std::future<char*> next_huge_chunk_;
  std::size_t cached_page_count_ = 0;
  char* last_trimmed_ = nullptr;
};

}  // namespace holdfast
