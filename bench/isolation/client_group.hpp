#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "bench/connection.hpp"
#include "protocol/reply_parser.hpp"

namespace holdfast::bench::isolation {

// What each connection of a group sends. Commands are generated as the socket accepts them.
struct Requests {
  size_t count = 1;
  // `index` is unique within the group: the nth connection starts at n × `count`.
  std::function<StringList(size_t index)> make_command;
  std::string expected_prefix;  // Of each reply that is not an error. Unused in a transaction.
  bool is_transaction = false;  // Sends the commands between MULTI and EXEC.
  size_t pipeline_depth = std::numeric_limits<size_t>::max();
};

Requests repeat_command(size_t count, StringList command, std::string expected_prefix);

// Counts since the last call of `ClientGroup::submit`. A result is the reply to a pipelined
// command or to EXEC, or the answer to a ClientHello.
struct GroupStatistics {
  size_t expected_count = 0;
  size_t success_count = 0;
  size_t refusal_count = 0;
  size_t unanswered_count = 0;  // Results that cannot arrive, because the connection was closed.
  size_t message_count = 0;
  size_t closed_count = 0;  // Connections that the server closed.
  std::string first_error;

  size_t get_pending_count() const {
    return expected_count - success_count - refusal_count - unanswered_count;
  }
};

// Non-blocking connections that send and receive at the same time, and that discard each reply as
// they parse it. Refusals and closed connections are counted. A reply that shows that a request was
// invalid, and so exercised nothing, throws.
class ClientGroup {
 public:
  void add_connection(const Endpoint& endpoint);
  void submit(Requests requests);
  void send_client_hello(const std::string& client_hello);  // On every connection.
  bool poll();  // Does the I/O that is possible now, and returns whether there was any.
  void reset_message_counts();
  void set_reading(bool is_reading) { is_reading_ = is_reading; }

  const GroupStatistics& statistics() const { return statistics_; }

  // Returns the fraction of the results that are no longer pending.
  double get_progress() const;
  // Returns the fraction of the messages that have arrived or whose connection is closed, if each
  // successful request was a subscription that should receive `message_count` messages.
  double get_delivery_progress(size_t message_count) const;

 private:
  struct Client {
    std::optional<Connection> connection;  // Empty once the server has closed it.

    std::string output;
    size_t output_offset = 0;
    std::string input;
    size_t sent_count = 0;
    size_t reply_count = 0;
    size_t pending_result_count = 0;
    size_t success_count = 0;
    size_t message_count = 0;
    size_t remaining_element_count = 0;  // In the reply that is being parsed.
    bool has_error = false;              // In that reply.
  };

  size_t get_request_count() const { return requests_.count + (requests_.is_transaction ? 2 : 0); }
  StringList make_request(size_t client_index, size_t request_index) const;
  bool send_requests(size_t client_index);
  void receive_replies(Client& client);
  void handle_element(Client& client, const ReplyElement& element, std::string_view bytes);
  void finish_reply(Client& client);
  void handle_tls_bytes(Client& client, std::string_view bytes);
  void close_connection(Client& client);

  Poller poller_;
  std::vector<Client> clients_;
  std::vector<size_t> sending_indices_;
  std::vector<char> receive_buffer_ = std::vector<char>(size_t{256} * 1024);
  Requests requests_{.count = 0};
  GroupStatistics statistics_;

  bool is_reading_ = true;
  bool is_tls_ = false;
};

}  // namespace holdfast::bench::isolation
