#include "server/keyspace/block_allocator.hpp"

#include <cstring>
#include <new>

#include "server/keyspace/counted_memory.hpp"
#include "server/keyspace/slab.hpp"

namespace holdfast {

// Blocks are identified by their offsets in the page.
struct BlockAllocator::Page {
  Page* prev = nullptr;
  Page* next = nullptr;
  std::uint32_t list_index = 0;
  std::uint16_t block_size = 0;
  std::uint16_t first_free = 0;           // a freed block, which begins with the next one; or 0
  std::uint16_t first_uninitialized = 0;  // this and later blocks have never been allocated
  std::uint16_t used_count = 0;

  AccountId account() const { return static_cast<AccountId>(list_index / size_class_count); }
  char* get_block(std::size_t offset) { return reinterpret_cast<char*>(this) + offset; }
  bool is_full() const {
    return first_free == 0 && std::size_t{first_uninitialized} + block_size > Slab::page_bytes;
  }
};

namespace {

constexpr std::size_t block_alignment = alignof(std::max_align_t);
constexpr std::size_t page_header_bytes = 32;
constexpr std::size_t page_payload_bytes = Slab::page_bytes - page_header_bytes;

// AddressSanitizer detects errors only in blocks of the heap.
constexpr bool is_paged_block(std::size_t size) {
#if __has_feature(address_sanitizer)
  return size == 0;
#else
  return size <= page_payload_bytes;
#endif
}

struct BlockClass {
  std::size_t index;
  std::size_t size;
};

// Rounds `size` up to a multiple of 16 bytes up to 256, and above that to the largest size of which
// a page holds as many.
constexpr BlockClass get_block_class(std::size_t size) {
  const std::size_t steps =
      std::max<std::size_t>((size + block_alignment - 1) / block_alignment, 1);
  if (steps <= 16) return {steps - 1, steps * block_alignment};
  constexpr std::size_t payload_steps = page_payload_bytes / block_alignment;
  const std::size_t blocks_per_page = payload_steps / steps;
  return {15 + blocks_per_page, payload_steps / blocks_per_page * block_alignment};
}

}  // namespace

BlockAllocator::~BlockAllocator() {
  static_assert(sizeof(Page) <= page_header_bytes && get_block_class(257).index < size_class_count);
  while (spare_page_count_ > 0) {
    page_allocator_.deallocate(spare_pages_[--spare_page_count_], Slab::page_bytes,
                               Slab::page_bytes);
  }
}

bool BlockAllocator::has_free_slot(std::size_t size) const {
  if (!is_paged_block(size)) return false;
  const std::size_t index =
      ledger_.get_current_id() * size_class_count + get_block_class(size).index;
  return index < partial_pages_.size() && partial_pages_[index] != nullptr;
}

void* BlockAllocator::do_allocate(std::size_t size, std::size_t /*alignment*/) {
  if (!is_paged_block(size)) return allocate_from_heap(size);
  const BlockClass block_class = get_block_class(size);
  const std::size_t index = ledger_.get_current_id() * size_class_count + block_class.index;
  if (index >= partial_pages_.size() || partial_pages_[index] == nullptr) {
    add_page(index, block_class.size);
  }
  Page& page = *partial_pages_[index];
  char* const block =
      page.get_block(page.first_free != 0 ? page.first_free : page.first_uninitialized);
  if (page.first_free != 0) {
    std::memcpy(&page.first_free, block, sizeof page.first_free);
  } else {
    page.first_uninitialized += page.block_size;
  }
  ++page.used_count;
  if (page.is_full()) unlink_partial_page(page);
  ledger_.add_bytes(page.account(), page.block_size, 0);
  return block;
}

void BlockAllocator::do_deallocate(void* block, std::size_t size, std::size_t /*alignment*/) {
  if (!is_paged_block(size)) return deallocate_to_heap(block, size);
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(block) % Slab::page_bytes;
  Page& page = *reinterpret_cast<Page*>(static_cast<char*>(block) - offset);
  if (page.is_full()) link_partial_page(page);
  std::memcpy(block, &page.first_free, sizeof page.first_free);
  page.first_free = static_cast<std::uint16_t>(offset);
  ledger_.add_bytes(page.account(), -std::size_t{page.block_size}, 0);
  if (--page.used_count == 0) remove_page(page);
}

// A block that is larger than any key is the array of a table that all users share, and is not
// charged to the one who happens to make it grow.
void* BlockAllocator::allocate_from_heap(std::size_t size) {
  const AccountId account =
      size <= limits::max_key_bytes + 1 ? ledger_.get_current_id() : no_account;
  char* const prefix = static_cast<char*>(::operator new(block_alignment + size));
  std::memcpy(prefix, &account, sizeof account);
  const std::size_t held_bytes = get_heap_block_size(block_alignment + size);
  ledger_.add_bytes(account, held_bytes, held_bytes);
  return prefix + block_alignment;
}

void BlockAllocator::deallocate_to_heap(void* block, std::size_t size) {
  char* const prefix = static_cast<char*>(block) - block_alignment;
  AccountId account = no_account;
  std::memcpy(&account, prefix, sizeof account);
  const std::size_t held_bytes = get_heap_block_size(block_alignment + size);
  ledger_.add_bytes(account, -held_bytes, -held_bytes);
  ::operator delete(prefix);
}

void BlockAllocator::add_page(std::size_t list_index, std::size_t block_size) {
  if (list_index >= partial_pages_.size()) partial_pages_.resize(list_index + 1);
  void* memory = nullptr;
  if (spare_page_count_ > 0) {
    memory = spare_pages_[--spare_page_count_];
    ledger_.add_bytes(no_account, 0, -Slab::page_bytes);
  } else {
    memory = page_allocator_.allocate(Slab::page_bytes, Slab::page_bytes);
  }
  Page& page = *new (memory) Page{.list_index = static_cast<std::uint32_t>(list_index),
                                  .block_size = static_cast<std::uint16_t>(block_size),
                                  .first_uninitialized = page_header_bytes};
  link_partial_page(page);
  ledger_.add_bytes(page.account(), 0, Slab::page_bytes);
}

void BlockAllocator::remove_page(Page& page) {
  unlink_partial_page(page);
  ledger_.add_bytes(page.account(), 0, -Slab::page_bytes);
  if (spare_page_count_ == spare_pages_.size()) {
    return page_allocator_.deallocate(&page, Slab::page_bytes, Slab::page_bytes);
  }
  spare_pages_[spare_page_count_++] = &page;
  ledger_.add_bytes(no_account, 0, Slab::page_bytes);
}

void BlockAllocator::link_partial_page(Page& page) {
  Page*& head = partial_pages_[page.list_index];
  page.prev = nullptr;
  page.next = head;
  if (head != nullptr) head->prev = &page;
  head = &page;
}

void BlockAllocator::unlink_partial_page(const Page& page) {
  (page.prev == nullptr ? partial_pages_[page.list_index] : page.prev->next) = page.next;
  if (page.next != nullptr) page.next->prev = page.prev;
}

}  // namespace holdfast
