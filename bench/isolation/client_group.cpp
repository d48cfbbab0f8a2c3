#include "bench/isolation/client_group.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <sys/socket.h>

namespace holdfast::bench::isolation {
namespace {

constexpr size_t send_batch_bytes = size_t{64} * 1024;

bool is_invalid_request_error(std::string_view error) {
  constexpr auto fragments = std::to_array<std::string_view>(
      {"unknown command", "wrong number of arguments", "syntax error", "WRONGTYPE", "WRONGPASS",
       "NOAUTH", "NOPERM", "NOSCRIPT", "Error compiling"});
  return std::ranges::any_of(fragments,
                             [&](std::string_view fragment) { return error.contains(fragment); });
}

double compute_fraction(size_t count, size_t total) {
  return total == 0 ? 1 : static_cast<double>(count) / static_cast<double>(total);
}

}  // namespace

Requests repeat_command(size_t count, StringList command, std::string expected_prefix) {
  return {count, [command = std::move(command)](size_t) { return command; },
          std::move(expected_prefix)};
}

void ClientGroup::add_connection(const Endpoint& endpoint) {
  Connection connection(endpoint);
  check_syscall(fcntl(connection.descriptor(), F_SETFL, O_NONBLOCK), "set O_NONBLOCK");
  poller_.add_descriptor(connection.descriptor(), clients_.size());
  clients_.push_back({std::move(connection)});
}

void ClientGroup::submit(Requests requests) {
  requests_ = std::move(requests);
  statistics_ = {};
  sending_indices_.clear();
  for (size_t index = 0; index < clients_.size(); ++index) {
    Client& client = clients_[index];
    if (!client.connection) continue;
    client.sent_count = client.reply_count = client.success_count = client.message_count = 0;
    client.pending_result_count = requests_.is_transaction ? 1 : requests_.count;
    statistics_.expected_count += client.pending_result_count;
    sending_indices_.push_back(index);
  }
}

void ClientGroup::send_client_hello(const std::string& client_hello) {
  submit({.count = 0});
  is_tls_ = true;
  for (const size_t index : sending_indices_) {
    clients_[index].output = client_hello;
    clients_[index].pending_result_count = 1;
    ++statistics_.expected_count;
  }
}

bool ClientGroup::poll() {
  bool has_progressed = false;
  for (const size_t index : sending_indices_) has_progressed |= send_requests(index);
  std::erase_if(sending_indices_, [&](size_t index) {
    const Client& client = clients_[index];
    return !client.connection ||
           (client.sent_count == get_request_count() && client.output.empty());
  });
  if (!is_reading_) return has_progressed;
  for (const epoll_event& event : poller_.wait(0ms)) {
    receive_replies(clients_[event.data.u64]);
    has_progressed = true;
  }
  return has_progressed;
}

void ClientGroup::reset_message_counts() {
  for (Client& client : clients_) client.message_count = 0;
  statistics_.message_count = 0;
}

double ClientGroup::get_progress() const {
  return compute_fraction(statistics_.expected_count - statistics_.get_pending_count(),
                          statistics_.expected_count);
}

double ClientGroup::get_delivery_progress(size_t message_count) const {
  size_t finished_count = 0;
  for (const Client& client : clients_) {
    const size_t expected_count = client.success_count * message_count;
    finished_count +=
        client.connection ? std::min(client.message_count, expected_count) : expected_count;
  }
  return compute_fraction(finished_count, statistics_.success_count * message_count);
}

StringList ClientGroup::make_request(size_t client_index, size_t request_index) const {
  if (requests_.is_transaction) {
    if (request_index == 0) return {"MULTI"};
    if (--request_index == requests_.count) return {"EXEC"};
  }
  return requests_.make_command(client_index * requests_.count + request_index);
}

// A failed send is not handled here, because the replies before the failure must still be read.
bool ClientGroup::send_requests(size_t client_index) {
  Client& client = clients_[client_index];
  if (!client.connection) return false;
  while (client.output.size() < send_batch_bytes && client.sent_count < get_request_count() &&
         client.sent_count - client.reply_count < requests_.pipeline_depth) {
    client.output += encode_request(make_request(client_index, client.sent_count++));
  }
  if (client.output.empty()) return false;
  const std::string_view bytes = std::string_view(client.output).substr(client.output_offset);
  const ssize_t count =
      ::send(client.connection->descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (count <= 0) return false;
  client.output_offset += count;
  if (client.output_offset == client.output.size()) {
    client.output.clear();
    client.output_offset = 0;
  }
  return true;
}

void ClientGroup::receive_replies(Client& client) {
  const ssize_t count =
      recv(client.connection->descriptor(), receive_buffer_.data(), receive_buffer_.size(), 0);
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) return close_connection(client);
  std::string_view unparsed(receive_buffer_.data(), count);
  if (is_tls_) return handle_tls_bytes(client, unparsed);
  if (!client.input.empty()) unparsed = client.input.append(unparsed);
  while (true) {
    const std::string_view bytes = unparsed;
    const auto element = parse_reply_element(unparsed);
    if (!element && element.error() == ReplyParseError::incomplete) break;
    if (!element) throw_error("malformed reply: {:?}", bytes.substr(0, 100));
    handle_element(client, *element, bytes);
  }
  std::string(unparsed).swap(client.input);
}

// `bytes` begins with the encoding of `element`.
void ClientGroup::handle_element(Client& client, const ReplyElement& element,
                                 std::string_view bytes) {
  const bool is_first_element = client.remaining_element_count == 0;
  if (element.type == ReplyType::error) {
    if (is_invalid_request_error(element.text)) throw_error("invalid request: {}", element.text);
    if (statistics_.first_error.empty()) statistics_.first_error = element.text;
    client.has_error = true;
  } else if (is_first_element && client.reply_count < client.sent_count) {
    const bool is_exec_reply = requests_.is_transaction && client.reply_count > requests_.count;
    const std::string expected_prefix = is_exec_reply ? std::format("*{}\r\n", requests_.count)
                                        : requests_.is_transaction ? "+"
                                                                   : requests_.expected_prefix;
    if (!bytes.starts_with(expected_prefix)) {
      throw_error("expected a reply that begins with {:?}, got {:?}", expected_prefix,
                  bytes.substr(0, 40));
    }
  }
  if (!is_first_element) --client.remaining_element_count;
  client.remaining_element_count += element.child_count;
  if (client.remaining_element_count == 0) finish_reply(client);
}

void ClientGroup::finish_reply(Client& client) {
  const bool is_refusal = std::exchange(client.has_error, false);
  if (client.reply_count == client.sent_count) {
    if (is_refusal) return;  // The server is about to close the connection.
    ++client.message_count;
    ++statistics_.message_count;
    return;
  }
  ++client.reply_count;
  if (requests_.is_transaction && client.reply_count < get_request_count()) return;
  --client.pending_result_count;
  ++(is_refusal ? statistics_.refusal_count : statistics_.success_count);
  if (!is_refusal) ++client.success_count;
}

// Only the start of the answer is examined. A HelloRetryRequest is a ServerHello with a fixed value
// in place of its random bytes (RFC 8446, section 4.1.3).
void ClientGroup::handle_tls_bytes(Client& client, std::string_view bytes) {
  if (std::exchange(client.pending_result_count, 0) == 0) return;
  if (bytes.contains("\xcf\x21\xad\x74\xe5\x9a\x61\x11")) {
    throw_error("the server sent a HelloRetryRequest, and so did no key exchange");
  }
  ++(bytes.front() == SSL3_RT_HANDSHAKE ? statistics_.success_count : statistics_.refusal_count);
}

void ClientGroup::close_connection(Client& client) {
  client.connection.reset();
  statistics_.unanswered_count += std::exchange(client.pending_result_count, 0);
  ++statistics_.closed_count;
}

}  // namespace holdfast::bench::isolation
