#include "server/base/text_file.hpp"

#include <format>
#include <fstream>
#include <sstream>

#include <boost/algorithm/string/trim.hpp>

#include "server/base/limits.hpp"

namespace holdfast {

std::string read_text_file(const std::string& path) {
  std::ifstream file(path);
  std::string text(limits::max_config_file_bytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (file.good()) {
    throw std::runtime_error(
        std::format("the file is larger than {} MiB", limits::max_config_file_bytes / limits::mib));
  }
  if (!file.eof()) throw std::runtime_error(std::generic_category().message(errno));
  return text.substr(0, static_cast<std::size_t>(file.gcount()));
}

void for_each_line(std::string_view text,
                   const std::function<void(const std::string&, std::size_t)>& visit) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::istringstream lines{std::string(text)};
  std::size_t line_number = 0;
  for (std::string line; std::getline(lines, line);) {
    const auto throw_error = [&](std::string_view reason) {
      throw std::runtime_error(std::format("line {}: {}", line_number, reason));
    };
    ++line_number;
    boost::algorithm::trim(line, std::locale::classic());
    if (line.contains('\0')) throw_error("contains a NUL byte; save the file as UTF-8");
    if (line.contains('\r')) {
      throw_error("contains a lone carriage return; end lines with LF or CRLF");
    }
    if (line.empty() || line.starts_with('#')) continue;
    if (line.contains("\xc2\xa0")) {
      throw_error("contains a no-break space; use an ASCII space");
    }
    visit(line, line_number);
  }
}

}  // namespace holdfast
