#include "bench/steps.hpp"

namespace holdfast::bench {
namespace {

std::string encode_steps(const Steps& steps) {
  std::string bytes;
  for (const Step& step : steps) bytes += encode_request(step.command);
  return bytes;
}

}  // namespace

RequestTemplate::RequestTemplate(std::string text) : bytes(std::move(text)) {
  for (size_t offset = 0; (offset = bytes.find(id_placeholder, offset)) != std::string::npos;
       offset += id_placeholder.size()) {
    id_offsets.push_back(offset);
  }
}

Batch::Batch(Steps steps) : steps_(std::move(steps)), requests_(encode_steps(steps_)) {}

void Batch::send(Connection& connection, std::span<const size_t> ids) const {
  std::string bytes(ids.size() * requests_.bytes.size(), '\0');
  char* end = bytes.data();
  for (const size_t id : ids) end = requests_.write(end, encode_id(id));
  connection.send(bytes);
}

void Batch::expect_replies(Connection& connection, size_t id_count) const {
  for (size_t i = 0; i < id_count; ++i) {
    for (const Step& step : steps_) connection.expect_reply(step.expected);
  }
}

StringList make_command(const Step& step, size_t id) {
  StringList command = step.command;
  for (std::string& argument : command) {
    RequestTemplate(argument).write(argument.data(), encode_id(id));
  }
  return command;
}

Step append_arguments(Step step, const StringList& arguments) {
  step.command.append_range(arguments);
  return step;
}

std::string make_array_reply(size_t count, std::string_view element) {
  std::string reply = std::format("*{}\r\n", count);
  for (size_t i = 0; i < count; ++i) reply += element;
  return reply;
}

}  // namespace holdfast::bench
