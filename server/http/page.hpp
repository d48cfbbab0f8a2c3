#pragma once

#include <span>
#include <string_view>

namespace holdfast {

struct PageFile {
  std::string_view path;
  std::string_view content_type;
  std::string_view content;
};

// Returns the files in page/, which the build embeds through page.cpp.in.
std::span<const PageFile> get_page_files();

}  // namespace holdfast
