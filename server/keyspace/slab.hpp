// Allocates the records of one shard from pages, each of which holds one size class of one account.
//
//   handle: | page number, 18 bits | offset in the page / 4, 10 bits |
//
// A record never moves. A page is deallocated when its last record is freed, except that the most
// recently emptied page is kept, so that repeatedly locking and unlocking one key allocates
// nothing. Page 0 holds no records, so handles below `first_handle` can have other meanings.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory_resource>
#include <vector>

#include "server/keyspace/counted_memory.hpp"
#include "server/keyspace/memory_ledger.hpp"
#include "server/keyspace/record.hpp"

namespace holdfast {

class Slab {
 public:
  static constexpr unsigned offset_bits = 10;
  static constexpr Handle first_handle = 1U << offset_bits;
  static constexpr std::size_t page_bytes = std::size_t{4} << offset_bits;

  // `table_allocator` provides the tables that describe the pages.
  Slab(std::pmr::memory_resource& page_allocator, std::pmr::memory_resource& table_allocator,
       MemoryLedger& ledger);
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab();

  Record& operator[](Handle handle) const {
    return *reinterpret_cast<Record*>(page_addresses_[handle >> offset_bits] +
                                      std::size_t{handle % first_handle} * 4);
  }

  // The record is charged to the ledger's current account.
  Handle allocate(std::size_t size);
  void free(Handle handle);
  // Whether allocate() would use a page that is already held.
  bool has_free_slot(std::size_t size) const;
  // Returns nullptr if the record is charged to no account.
  Account* find_account(Handle handle) const {
    if (!ledger_.has_accounts()) return nullptr;
    return ledger_.find_account(pages_[handle >> offset_bits].account);
  }

  // Returns the first allocated record at or after `from`, or no_handle if there is none. `from`
  // need not be a valid handle.
  Handle seek(Handle from) const;

  std::size_t record_bytes() const { return record_bytes_; }
  // The sum, over all records, of the size of the account's name.
  std::size_t account_name_bytes() const { return account_name_bytes_; }

 private:
  using PageNumber = std::uint32_t;
  static constexpr std::size_t size_class_count = 96;

  struct Page {
    // The links of the size class's list of partial pages. `next` also links unused page numbers.
    PageNumber prev = 0;
    PageNumber next = 0;
    Handle first_free = no_handle;
    std::uint16_t record_size = 0;
    std::uint8_t capacity = 0;
    std::uint8_t initialized_count = 0;  // later records have never been allocated
    std::uint8_t used_count = 0;
    std::uint8_t size_class = 0;
    AccountId account = no_account;

    std::size_t bytes() const { return std::max<std::size_t>(record_size, page_bytes); }
    std::size_t held_bytes() const { return get_heap_block_size(bytes()); }
    std::size_t slot_bytes() const { return std::size_t{capacity} * record_size; }
    std::size_t list_index() const { return account * size_class_count + size_class; }
  };

  // The next two return 0 if the current account has no such page.
  PageNumber get_partial_page(std::size_t size_class) const {
    const std::size_t index = ledger_.get_current_id() * size_class_count + size_class;
    return index < partial_pages_.size() ? partial_pages_[index] : 0;
  }
  PageNumber find_larger_partial_page(std::size_t size) const;
  PageNumber find_or_add_page(std::size_t size);
  PageNumber add_page(std::size_t size_class, std::size_t record_size);
  void remove_page(PageNumber number);
  void link_partial_page(PageNumber number);
  void unlink_partial_page(PageNumber number);

  // Separate from `pages_` for cache density, because every record access reads it.
  std::pmr::vector<char*> page_addresses_;
  std::pmr::vector<Page> pages_;
  std::pmr::memory_resource& page_allocator_;
  MemoryLedger& ledger_;
  std::size_t record_bytes_ = 0;
  std::size_t account_name_bytes_ = 0;
  std::size_t slot_bytes_ = 0;  // of all records, free ones included
  PageNumber first_unused_page_ = 0;
  PageNumber last_emptied_page_ = 0;
  // For each account and size class, the head of the list of pages that are not full.
  std::vector<PageNumber> partial_pages_;
};

}  // namespace holdfast
