#include "protocol/request_writer.hpp"

#include "protocol/reply_writer.hpp"

namespace holdfast {

std::string encode_request(const std::vector<std::string>& arguments) {
  // A request has the same encoding as an array reply, in both protocol versions.
  Buffer buffer;
  ReplyWriter writer(buffer, Protocol::resp2);
  writer.write_array_header(arguments.size());
  for (const std::string& argument : arguments) writer.write_bulk_string(argument);
  return std::string(buffer.view());
}

}  // namespace holdfast
