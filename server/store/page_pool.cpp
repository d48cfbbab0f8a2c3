#include "server/store/page_pool.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <span>
#include <system_error>

#include <sys/mman.h>

#include "server/base/memory_reserve.hpp"

namespace holdfast {

PagePool::~PagePool() {
  if (char* const memory = next_huge_chunk_.valid() ? next_huge_chunk_.get() : nullptr) {
    ::munmap(memory, chunk_bytes);
  }
  for (const auto& [memory, chunk] : partial_chunks_) ::munmap(memory, chunk_bytes);
}

void* PagePool::do_allocate(std::size_t size, std::size_t /*alignment*/) {
  if (size != Slab::page_bytes) return ::operator new(size);
  const std::scoped_lock lock(mutex_);
  if (partial_chunks_.empty()) add_chunk();
  auto& [memory, chunk] = *partial_chunks_.begin();
  --(chunk.cached_page_count() > 0 ? cached_page_count_ : chunk.released_count);
  char* const page = memory + chunk.free_pages.back() * Slab::page_bytes;
  chunk.free_pages.pop_back();
  if (chunk.free_pages.empty()) partial_chunks_.erase(partial_chunks_.begin());
  return page;
}

void PagePool::do_deallocate(void* page, std::size_t size, std::size_t /*alignment*/) {
  if (size != Slab::page_bytes) return ::operator delete(page);
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(page) % chunk_bytes;
  char* const memory = static_cast<char*>(page) - offset;
  std::unique_lock lock(mutex_);
  Chunk& chunk = partial_chunks_[memory];
  chunk.free_pages.push_back(static_cast<std::uint16_t>(offset / Slab::page_bytes));
  ++cached_page_count_;
  if (chunk.free_pages.size() == pages_per_chunk && partial_chunks_.size() > 1) {
    cached_page_count_ -= chunk.cached_page_count();
    partial_chunks_.erase(memory);
    --chunk_count_;
    lock.unlock();
    ::munmap(memory, chunk_bytes);
  } else if (cached_page_count_ > max_cached_pages) {
    release_cached_pages();
  }
}

// Releases the cached pages of one chunk. Chunks are chosen round robin, so that each has had time
// to accumulate some.
void PagePool::release_cached_pages() {
  auto entry = partial_chunks_.upper_bound(last_trimmed_);
  while (entry == partial_chunks_.end() || entry->second.cached_page_count() == 0) {
    entry = entry == partial_chunks_.end() ? partial_chunks_.begin() : std::next(entry);
  }
  auto& [memory, chunk] = *entry;
  last_trimmed_ = memory;
  // Otherwise the kernel would refill the holes to form a huge page.
  ::madvise(memory, chunk_bytes, MADV_NOHUGEPAGE);

  const auto cached = std::span(chunk.free_pages).subspan(chunk.released_count);
  std::ranges::sort(cached);
  for (std::size_t first = 0, end = 1; first < cached.size(); first = end++) {
    while (end < cached.size() && cached[end] == cached[end - 1] + 1) ++end;
    release_to_os(memory, cached[first] * Slab::page_bytes,
                  (cached[end - 1] + 1U) * Slab::page_bytes);
  }
  cached_page_count_ -= cached.size();
  chunk.released_count += cached.size();
}

// System pages may be larger than slab pages, as on many ARM machines. The kernel would round the
// size up and so clear adjacent records, which is why the range is rounded inwards.
void PagePool::release_to_os(char* chunk, std::size_t begin_offset, std::size_t end_offset) const {
  begin_offset = (begin_offset + system_page_bytes_ - 1) / system_page_bytes_ * system_page_bytes_;
  end_offset -= end_offset % system_page_bytes_;
  if (begin_offset < end_offset)
    ::madvise(chunk + begin_offset, end_offset - begin_offset, MADV_DONTNEED);
}

char* PagePool::try_map_chunk() {
  // Map twice the size, then unmap all but an aligned chunk.
  void* const mapped =
      ::mmap(nullptr, 2 * chunk_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const std::size_t misalignment = reinterpret_cast<std::uintptr_t>(mapped) % chunk_bytes;
  char* const chunk = static_cast<char*>(mapped) + chunk_bytes - misalignment;
  ::munmap(mapped, chunk_bytes - misalignment);
  if (misalignment > 0) ::munmap(chunk + chunk_bytes, misalignment);
  return chunk;
}

char* PagePool::prepare_huge_chunk() {
  char* const chunk = try_map_chunk();
  if (chunk == nullptr) return nullptr;
  ::madvise(chunk, chunk_bytes, MADV_HUGEPAGE);
  *static_cast<volatile char*>(chunk) = 0;
  return chunk;
}

char* PagePool::take_prepared_chunk() {
  const bool is_prepared = next_huge_chunk_.valid() &&
                           next_huge_chunk_.wait_for(Duration{}) == std::future_status::ready;
  return is_prepared ? next_huge_chunk_.get() : nullptr;
}

void PagePool::add_chunk() {
  char* memory = take_prepared_chunk();
  if (memory == nullptr) {
    while ((memory = try_map_chunk()) == nullptr) MemoryReserve::release();
    ::madvise(memory, chunk_bytes, MADV_NOHUGEPAGE);
  }
  // The thread's stack would use up half of a released reserve.
  if (++chunk_count_ > 1 && !next_huge_chunk_.valid() && !MemoryReserve::is_released()) {
    try {
      next_huge_chunk_ = std::async(std::launch::async, prepare_huge_chunk);
    } catch (const std::system_error&) {
      // Without a thread, the next chunk uses small pages.
      next_huge_chunk_ = {};
    }
  }

  Chunk& chunk = partial_chunks_[memory];
  chunk.free_pages.resize(pages_per_chunk);
  std::ranges::iota(chunk.free_pages | std::views::reverse, 0);
  cached_page_count_ += pages_per_chunk;
}

}  // namespace holdfast
