#pragma once

#include <functional>
#include <string>

// Reads configuration and ACL files. Errors are thrown as std::runtime_error.
namespace holdfast {

std::string read_text_file(const std::string& path);

// Calls `visit(line, line_number)` with each trimmed line that is neither blank nor a # comment.
void for_each_line(std::string_view text,
                   const std::function<void(const std::string&, std::size_t)>& visit);

}  // namespace holdfast
