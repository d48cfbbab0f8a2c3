#include "tests/support/server_process.hpp"

#include <array>
#include <csignal>

#include <gtest/gtest.h>
#include <hiredis/hiredis.h>
#include <sys/socket.h>

#include "server/base/file_descriptor.hpp"

namespace holdfast::test {
namespace {

Reply convert_hiredis_reply(const redisReply& source) {
  Reply reply;
  if (source.type == REDIS_REPLY_INTEGER) return {':', std::to_string(source.integer)};
  if (source.type == REDIS_REPLY_STRING) reply.type = '$';
  if (source.type == REDIS_REPLY_STATUS) reply.type = '+';
  if (source.type == REDIS_REPLY_ERROR) reply.type = '-';
  if (source.type == REDIS_REPLY_ARRAY) reply.type = '*';
  if (source.str != nullptr) reply.text.assign(source.str, source.len);
  for (std::size_t i = 0; i < source.elements; ++i) {
    reply.elements.push_back(convert_hiredis_reply(*source.element[i]));
  }
  return reply;
}

}  // namespace

RedisClient::RedisClient(std::uint16_t port)
    : context_(redisConnect("127.0.0.1", port), redisFree) {
  std::signal(SIGPIPE, SIG_IGN);
  if (context_->err != 0) throw std::runtime_error(context_->errstr);
  redisSetTimeout(context_.get(), {.tv_sec = 30});
}

void RedisClient::send_bytes(std::string_view bytes) {
  redisAppendFormattedCommand(context_.get(), bytes.data(), bytes.size());
  for (int done = 0; done == 0;) {
    if (redisBufferWrite(context_.get(), &done) != REDIS_OK) {
      throw std::runtime_error(context_->errstr);
    }
  }
}

Reply RedisClient::receive() {
  void* reply = nullptr;
  if (redisGetReply(context_.get(), &reply) != REDIS_OK) throw std::runtime_error(context_->errstr);
  const std::unique_ptr<void, void (*)(void*)> owned(reply, freeReplyObject);
  return convert_hiredis_reply(*static_cast<redisReply*>(reply));
}

int RedisClient::descriptor() const { return context_->fd; }

std::string RedisClient::read_to_end() const {
  std::string text;
  std::array<char, 65536> bytes{};
  while (true) {
    const ssize_t count = ::recv(descriptor(), bytes.data(), bytes.size(), 0);
    if (count == 0 || (count < 0 && errno == ECONNRESET)) return text;
    text.append(bytes.data(),
                static_cast<std::size_t>(check_syscall(count, "read from", "the server")));
  }
}

bool wait_for_info_field(ClientInterface& client, std::string_view field, int value) {
  return wait_until([&] { return client("INFO").get_info_field(field) == std::to_string(value); });
}

ServerProcess::ServerProcess(const StringList& options, const StringList& environment) {
  start(options, environment);
}

// NOLINTNEXTLINE(bugprone-exception-escape): a shutdown timeout aborts the test
ServerProcess::~ServerProcess() {
  // A sanitizer report appears here as a nonzero exit status.
  if (stopped_) return;
  EXPECT_EQ(stop(SIGTERM), 0) << process_->read_output();
}

StringList ServerProcess::make_command(const StringList& options) const {
  StringList arguments{"env",
                       "XDG_STATE_HOME=" + state_home().native(),
                       server_program,
                       "--port",
                       "0",
                       "--dir",
                       directory(),
                       "--witness-dir",
                       crash_marker_directory_.path()};
  arguments.insert(arguments.end(), options.begin(), options.end());
  return arguments;
}

void ServerProcess::start(const StringList& options, const StringList& environment) {
  start_command(make_command(options), environment);
}

void ServerProcess::start_command(const StringList& arguments, const StringList& environment) {
  process_.emplace(arguments, environment);
  stopped_ = false;
  constexpr std::string_view ready_message = "is ready on ";
  const auto is_ready = [&] { return process_->read_output().contains(ready_message); };
  if (!wait_until([&] { return is_ready() || !process_->is_running(); }) || !is_ready()) {
    throw std::runtime_error("the server did not start:\n" + process_->read_output());
  }
  const std::string log = process_->read_output();
  const std::size_t end = log.find_first_of(", ", log.find(ready_message) + ready_message.size());
  port_ = static_cast<std::uint16_t>(std::stoi(log.substr(log.rfind(':', end) + 1)));
}

int ServerProcess::stop(int signal) {
  stopped_ = true;
  process_->send_signal(signal);
  return process_->wait();
}

}  // namespace holdfast::test
