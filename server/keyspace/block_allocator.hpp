// Allocates one shard's labels, elements, waiters and other side tables from pages, each of which
// holds one size class of one account.
//
//   page: | header, 32 bytes | block | block | ... |
//
// The general-purpose heap would hold partly used pages too, but could not tell how many or for
// whom. A page is aligned to its size, so the address of a block gives its header. A block that
// does not fit a page comes from the heap, behind a prefix that names its account.
#pragma once

#include <array>
#include <memory_resource>
#include <vector>

#include "server/keyspace/memory_ledger.hpp"

namespace holdfast {

// Blocks are aligned like std::max_align_t, and charged to the ledger's current account.
class BlockAllocator final : public std::pmr::memory_resource {
 public:
  BlockAllocator(std::pmr::memory_resource& page_allocator, MemoryLedger& ledger)
      : page_allocator_(page_allocator), ledger_(ledger) {}
  BlockAllocator(const BlockAllocator&) = delete;
  BlockAllocator& operator=(const BlockAllocator&) = delete;
  // Every block must have been deallocated.
  ~BlockAllocator() override;

  // Whether a block of `size` bytes fits in a page that the current account holds.
  bool has_free_slot(std::size_t size) const;

 private:
  struct Page;
  static constexpr std::size_t size_class_count = 32;

  void* do_allocate(std::size_t size, std::size_t alignment) override;
  void do_deallocate(void* block, std::size_t size, std::size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  void* allocate_from_heap(std::size_t size);
  void deallocate_to_heap(void* block, std::size_t size);
  void add_page(std::size_t list_index, std::size_t block_size);
  void remove_page(Page& page);
  void link_partial_page(Page& page);
  void unlink_partial_page(const Page& page);

  std::pmr::memory_resource& page_allocator_;
  MemoryLedger& ledger_;
  // For each account and size class, the head of the list of pages that are not full.
  std::vector<Page*> partial_pages_;
  // Empty pages, so that repeatedly creating and deleting one key does not lock the page pool.
  std::array<void*, 6> spare_pages_{};
  std::size_t spare_page_count_ = 0;
};

}  // namespace holdfast
