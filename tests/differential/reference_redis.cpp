#include "tests/differential/reference_redis.hpp"

#include <array>
#include <print>

#include <sys/socket.h>

namespace holdfast::test {
namespace {

// redis-check-rdb is the same binary as redis-server, and runs as the server under that name. Its
// Lua compares strings by the locale, and --hz sets the resolution of BLPOP's timeout.
constexpr const char* launch_script = R"sh(
  cd "$0" && ln -sf "$(command -v redis-server || command -v redis-check-rdb)" redis-server &&
  LC_ALL=C exec ./redis-server --bind 127.0.0.1 --port "$1" --save '' --hz 500)sh";

}  // namespace

Reply Resp3Client::receive() {
  while (true) {
    std::string_view unread = input_;
    if (std::optional<Reply> reply = parse_reply(unread)) {
      input_.erase(0, input_.size() - unread.size());
      return *std::move(reply);
    }
    std::array<char, 16384> bytes{};
    const ssize_t count = ::recv(connection_.descriptor(), bytes.data(), bytes.size(), 0);
    if (count <= 0) throw std::runtime_error("Redis closed the connection or did not reply");
    input_.append(bytes.data(), static_cast<std::size_t>(count));
  }
}

ReferenceRedis::ReferenceRedis() {
  const auto is_ready = [&] { return process_->read_output().contains("Ready to accept"); };
  // Redis cannot choose an ephemeral port itself, and another process may bind this one first.
  for (int attempt = 0; attempt < 3 && !client_; ++attempt) {
    port_ = find_unused_port();
    process_.emplace(
        StringList{"/bin/sh", "-c", launch_script, directory_.path(), std::to_string(port_)});
    if (wait_until([&] { return is_ready() || !process_->is_running(); }) && is_ready()) {
      client_.emplace(port_);
    }
  }
  if (!client_) throw std::runtime_error("redis-server did not start:\n" + process_->read_output());
  std::print("comparing with Redis {} at {}\n",
             client()("INFO server").get_info_field("redis_version"),
             std::filesystem::read_symlink(directory_.path() / "redis-server").string());
}

}  // namespace holdfast::test
