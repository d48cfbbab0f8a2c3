#pragma once

#include <format>

#include "tests/support/reply.hpp"

namespace holdfast::test {

// The interface of all test clients: client("LOCK {} owner", key) or client.call({"GET", key}).
class ClientInterface {
 public:
  virtual ~ClientInterface() = default;

  virtual void send_bytes(std::string_view bytes) = 0;
  // Returns the next reply. Throws if none arrives.
  virtual Reply receive() = 0;

  // Formats `line` and splits it into arguments at whitespace.
  template <typename... Values>
  void send(std::format_string<Values...> line, Values&&... values) {
    send_bytes(encode_request(split_arguments(std::format(line, std::forward<Values>(values)...))));
  }
  template <typename... Values>
  Reply operator()(std::format_string<Values...> line, Values&&... values) {
    send(line, std::forward<Values>(values)...);
    return receive();
  }
  Reply call(const StringList& arguments) {
    send_bytes(encode_request(arguments));
    return receive();
  }
};

}  // namespace holdfast::test
