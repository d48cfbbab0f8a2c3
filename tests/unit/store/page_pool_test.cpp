#include "server/store/page_pool.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include <gtest/gtest.h>
#include <sys/mman.h>

namespace holdfast::test {
namespace {

TEST(PagePool, AllocatesDistinctPagesAndUnmapsAllButOneEmptyChunk) {
  constexpr std::size_t chunk_pages = 512;
  PagePool pool;
  std::set<void*> pages;
  for (std::size_t i = 0; i < 4 * chunk_pages; ++i) {
    pages.insert(std::memset(pool.allocate(Slab::page_bytes), 1, Slab::page_bytes));
  }
  ASSERT_EQ(pages.size(), 4 * chunk_pages);
  pool.deallocate(*pages.begin(), Slab::page_bytes);
  EXPECT_EQ(pool.allocate(Slab::page_bytes), *pages.begin());

  for (void* page : pages) pool.deallocate(page, Slab::page_bytes);
  const auto is_mapped = [](void* page) { return ::msync(page, 1, MS_ASYNC) == 0; };
  EXPECT_LE(static_cast<std::size_t>(std::ranges::count_if(pages, is_mapped)), chunk_pages);
}

TEST(PagePool, ReleasesFreePagesBetweenAllocatedPages) {
  constexpr std::size_t page_count = 10'000;
  PagePool pool;
  std::vector<char*> retained;
  std::vector<char*> freed;
  for (std::size_t i = 0; i < page_count; ++i) {
    void* const page = std::memset(pool.allocate(Slab::page_bytes), 1, Slab::page_bytes);
    (i % 100 == 0 ? retained : freed).push_back(static_cast<char*>(page));
  }
  for (char* page : freed) pool.deallocate(page, Slab::page_bytes);
  // A page that was released to the OS reads as zeros.
  const auto is_intact = [](const char* page) { return page[0] == 1; };
  EXPECT_LE(std::ranges::count_if(freed, is_intact), 2048);
  EXPECT_TRUE(std::ranges::all_of(retained, is_intact));

  std::set<void*> distinct(retained.begin(), retained.end());
  while (!freed.empty()) {
    ASSERT_TRUE(distinct.insert(pool.allocate(Slab::page_bytes)).second);
    freed.pop_back();
  }
  for (void* page : distinct) pool.deallocate(page, Slab::page_bytes);
}

TEST(PagePool, DoesNotReleasePartOfSystemPageInUse) {
  const auto system_page_bytes = 4 * static_cast<std::size_t>(::getpagesize());
  PagePool pool(system_page_bytes);
  std::vector<char*> pages(10'000);
  for (char*& page : pages) {
    page = static_cast<char*>(std::memset(pool.allocate(Slab::page_bytes), 1, Slab::page_bytes));
  }
  constexpr std::size_t retained_stride = 101;
  for (std::size_t i = 0; i < pages.size(); ++i) {
    if (i % retained_stride != 0) pool.deallocate(pages[i], Slab::page_bytes);
  }
  EXPECT_TRUE(std::ranges::any_of(pages, [](const char* page) { return page[0] == 0; }));

  // A kernel with this page size would zero a whole system page if any part of it were released.
  for (std::size_t i = 0; i < pages.size() - retained_stride; i += retained_stride) {
    const char* const start =
        pages[i] - reinterpret_cast<std::uintptr_t>(pages[i]) % system_page_bytes;
    ASSERT_EQ(std::string_view(start, system_page_bytes).find('\0'), std::string_view::npos) << i;
  }
  for (std::size_t i = 0; i < pages.size(); i += retained_stride) {
    pool.deallocate(pages[i], Slab::page_bytes);
  }
}

TEST(PagePool, AllocatesBlockLargerThanPage) {
  constexpr std::size_t size = Slab::page_bytes + 1000;
  PagePool pool;
  auto* first = static_cast<char*>(std::memset(pool.allocate(size), 1, size));
  void* second = std::memset(pool.allocate(size), 2, size);
  EXPECT_EQ(std::string_view(first, size), std::string(size, 1));
  pool.deallocate(first, size);
  pool.deallocate(second, size);
}

}  // namespace
}  // namespace holdfast::test
