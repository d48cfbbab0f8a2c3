#include "server/dispatch/request.hpp"

namespace holdfast {

StoredRequest::StoredRequest(const Request& request) : request_(request) {
  std::size_t size = 0;
  for (const std::string_view argument : request.arguments) size += argument.size();
  text_.resize(size);
  arguments_.reserve(request.arguments.size());
  char* cursor = text_.data();
  for (const std::string_view argument : request.arguments) {
    arguments_.emplace_back(cursor, argument.size());
    cursor += argument.copy(cursor, argument.size());
  }
  request_.arguments = arguments_;
}

}  // namespace holdfast
