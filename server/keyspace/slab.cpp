#include "server/keyspace/slab.hpp"

#include "server/base/invariant.hpp"
#include "server/base/prefetch.hpp"

namespace holdfast {
namespace {

struct SizeClass {
  std::size_t index;
  std::size_t size;
};

// Rounds `size` up to a multiple of 4 bytes up to 128, of 16 up to 512, and of 128 above that.
constexpr SizeClass get_size_class(std::size_t size) {
  const auto count_steps = [size](std::size_t step) { return (size + step - 1) / step; };
  if (size <= 128) return {count_steps(4) - 8, count_steps(4) * 4};
  if (size <= 512) return {count_steps(16) + 16, count_steps(16) * 16};
  return {count_steps(128) + 44, count_steps(128) * 128};
}

}  // namespace

Slab::Slab(std::pmr::memory_resource& page_allocator, std::pmr::memory_resource& table_allocator,
           MemoryLedger& ledger)
    : page_addresses_(1, &table_allocator),
      pages_(1, &table_allocator),
      page_allocator_(page_allocator),
      ledger_(ledger) {
  static_assert(
      get_size_class(sizeof(Record) + limits::max_key_bytes + limits::max_owner_bytes).index <
      size_class_count);
}

Slab::~Slab() {
  for (PageNumber number = 1; number < pages_.size(); ++number) {
    if (page_addresses_[number] != nullptr) {
      page_allocator_.deallocate(page_addresses_[number], pages_[number].bytes());
    }
  }
}

Handle Slab::allocate(std::size_t size) {
  PageNumber number = get_partial_page(get_size_class(size).index);
  if (number == 0) number = find_or_add_page(size);
  Page& page = pages_[number];

  Handle handle = page.first_free;
  if (handle != no_handle) {
    page.first_free = (*this)[handle].next();
  } else {
    handle = (number << offset_bits) + page.initialized_count++ * (page.record_size / 4U);
    // Prefetch the record that the next allocation will return. Requests are spread over the
    // shards, so the prefetch completes long before then.
    const char* next = reinterpret_cast<const char*>(&(*this)[handle]) + page.record_size;
    prefetch(next + 32);
    prefetch(next + 95);
  }
  if (++page.used_count == page.capacity) unlink_partial_page(number);
  record_bytes_ += page.record_size;
  ledger_.add_bytes(page.account, page.record_size, 0);
  if (const Account* account = ledger_.find_account(page.account)) {
    account_name_bytes_ += account->name.size();
  }
  return handle;
}

bool Slab::has_free_slot(std::size_t size) const {
  return get_partial_page(get_size_class(size).index) != 0 || find_larger_partial_page(size) != 0;
}

// While a third of the slots are free, a record takes a slot of up to twice its size rather than a
// new page. Doing so always would move every record into the largest size class.
Slab::PageNumber Slab::find_larger_partial_page(std::size_t size) const {
  const std::size_t free_bytes = slot_bytes_ - record_bytes_;
  if (2 * free_bytes < record_bytes_ + limits::uncounted_free_bytes_per_shard) return 0;
  const std::size_t last_class = get_size_class(std::min(2 * size, page_bytes)).index;
  for (std::size_t index = get_size_class(size).index + 1; index <= last_class; ++index) {
    if (const PageNumber number = get_partial_page(index)) return number;
  }
  return 0;
}

[[gnu::noinline]] Slab::PageNumber Slab::find_or_add_page(std::size_t size) {
  if (const PageNumber number = find_larger_partial_page(size)) return number;
  const SizeClass size_class = get_size_class(size);
  return add_page(size_class.index, size_class.size);
}

void Slab::free(Handle handle) {
  const PageNumber number = handle >> offset_bits;
  Page& page = pages_[number];
  Record& record = (*this)[handle];
  record.mark_free();
  record.set_next(page.first_free);
  page.first_free = handle;
  record_bytes_ -= page.record_size;
  ledger_.add_bytes(page.account, -std::size_t{page.record_size}, 0);
  if (const Account* account = ledger_.find_account(page.account)) {
    account_name_bytes_ -= account->name.size();
  }

  if (page.used_count-- == page.capacity) link_partial_page(number);
  if (page.used_count == 0 && number != last_emptied_page_) {
    if (last_emptied_page_ != 0 && pages_[last_emptied_page_].used_count == 0) {
      remove_page(last_emptied_page_);
    }
    last_emptied_page_ = number;
  }
}

Handle Slab::seek(Handle from) const {
  Handle offset = from % first_handle;
  for (PageNumber number = from >> offset_bits; number < pages_.size(); ++number, offset = 0) {
    const Page& page = pages_[number];
    if (page.used_count == 0) continue;
    const Handle stride = page.record_size / 4U;
    for (Handle slot = (offset + stride - 1) / stride; slot < page.initialized_count; ++slot) {
      const Handle handle = (number << offset_bits) + slot * stride;
      if (!(*this)[handle].is_free()) return handle;
    }
  }
  return no_handle;
}

Slab::PageNumber Slab::add_page(std::size_t size_class, std::size_t record_size) {
  PageNumber number = first_unused_page_;
  if (number != 0) {
    first_unused_page_ = pages_[number].next;
  } else {
    number = static_cast<PageNumber>(pages_.size());
    check_invariant(number < (1U << (28 - offset_bits)), "a page number fits in a 28-bit handle");
    pages_.emplace_back();
    page_addresses_.emplace_back();
  }
  Page& page = pages_[number];
  page = {.record_size = static_cast<std::uint16_t>(record_size),
          .size_class = static_cast<std::uint8_t>(size_class),
          .account = ledger_.get_current_id()};
  page.capacity = static_cast<std::uint8_t>(page.bytes() / record_size);
  page_addresses_[number] = static_cast<char*>(page_allocator_.allocate(page.bytes()));
  if (page.list_index() >= partial_pages_.size()) partial_pages_.resize(page.list_index() + 1);
  link_partial_page(number);
  slot_bytes_ += page.slot_bytes();
  ledger_.add_bytes(page.account, 0, page.held_bytes());
  return number;
}

[[gnu::noinline]] void Slab::remove_page(PageNumber number) {
  unlink_partial_page(number);
  slot_bytes_ -= pages_[number].slot_bytes();
  ledger_.add_bytes(pages_[number].account, 0, -pages_[number].held_bytes());
  page_allocator_.deallocate(page_addresses_[number], pages_[number].bytes());
  page_addresses_[number] = nullptr;
  pages_[number] = {.next = first_unused_page_};
  first_unused_page_ = number;
}

// Page 0 is a sentinel that absorbs the write when a page has no neighbor in the list.
void Slab::link_partial_page(PageNumber number) {
  Page& page = pages_[number];
  PageNumber& head = partial_pages_[page.list_index()];
  page.prev = 0;
  page.next = head;
  pages_[head].prev = number;
  head = number;
}

void Slab::unlink_partial_page(PageNumber number) {
  const Page& page = pages_[number];
  (page.prev == 0 ? partial_pages_[page.list_index()] : pages_[page.prev].next) = page.next;
  pages_[page.next].prev = page.prev;
}

}  // namespace holdfast
