#include "tests/support/reply.hpp"

#include <format>
#include <ostream>
#include <sstream>
#include <stdexcept>

#include "protocol/reply_parser.hpp"

namespace holdfast::test {
namespace {

Reply consume_complete_reply(std::string_view& bytes) {
  const ReplyElement element = parse_reply_element(bytes).value();
  Reply reply{static_cast<char>(element.type), std::string(element.text)};
  reply.elements.reserve(element.child_count);
  while (reply.elements.size() < element.child_count) {
    reply.elements.push_back(consume_complete_reply(bytes));
  }
  return reply;
}

}  // namespace

std::int64_t Reply::integer() const {
  if (!is_integer()) throw std::runtime_error("not an integer: " + to_string());
  return std::stoll(text);
}

const Reply& Reply::get_field(std::string_view name) const {
  for (std::size_t i = 0; i + 1 < elements.size(); i += 2) {
    if (elements[i].text == name) return elements[i + 1];
  }
  throw std::runtime_error(std::format("no field {} in {}", name, to_string()));
}

std::string Reply::get_info_field(std::string_view name) const {
  const std::size_t line = text.find(std::format("\n{}:", name));
  if (line == std::string::npos) throw std::runtime_error(std::format("no {} in {}", name, text));
  const std::size_t value = line + name.size() + 2;
  return text.substr(value, text.find('\r', value) - value);
}

bool Reply::is_error_with(std::string_view prefix, std::string_view fragment) const {
  return is_error() && text.starts_with(prefix) && text.contains(fragment);
}

std::string Reply::to_string() const {
  if (is_nil()) return "nil";
  if (!std::string_view("*%~>").contains(type)) return text;
  std::string joined;
  for (const Reply& element : elements) {
    joined += (&element == elements.data() ? "" : ", ") + element.to_string();
  }
  return "[" + joined + "]";
}

std::ostream& operator<<(std::ostream& out, const Reply& reply) { return out << reply.to_string(); }

std::optional<Reply> parse_reply(std::string_view& bytes) {
  const auto size = measure_reply(bytes);
  if (size) return consume_complete_reply(bytes);
  if (size.error() == ReplyParseError::incomplete) return std::nullopt;
  throw std::runtime_error(std::format("malformed reply: {:?}", bytes.substr(0, 200)));
}

StringList split_arguments(std::string_view line) {
  std::istringstream in{std::string(line)};
  StringList arguments;
  for (std::string argument; in >> argument;) arguments.push_back(argument);
  return arguments;
}

}  // namespace holdfast::test
