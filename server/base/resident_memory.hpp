#pragma once

#include <fstream>

#include <unistd.h>

namespace holdfast {

// Returns the resident set size of this process.
inline std::size_t get_resident_bytes() {
  std::size_t total_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

}  // namespace holdfast
