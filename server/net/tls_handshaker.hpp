#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "server/base/file_descriptor.hpp"
#include "server/net/asio.hpp"
#include "server/net/tls.hpp"

namespace holdfast {

// A connection that no event loop owns.
struct AcceptedSocket {
  FileDescriptor descriptor;
  asio::generic::stream_protocol protocol;
  std::string peer_address;
  Tls::Session session{nullptr, nullptr};  // set once a TLS handshake has completed
};

// A thread that performs TLS handshakes, so that no worker spends time on one.
//
// Peer hosts take turns, one step at a time, so a flood from one does not delay another's
// reconnection. Within a host the oldest connection goes first, so that a handshake that has begun
// is finished before a new one begins.
class TlsHandshaker {
 public:
  // Runs on the handshaker's thread, once for each socket. After a failure `session` is null.
  using CompletionHandler = std::function<void(AcceptedSocket)>;

  TlsHandshaker(Tls& tls, CompletionHandler completion_handler);
  // Stops the thread, and closes the sockets that remain.
  ~TlsHandshaker();

  // Thread-safe. The caller bounds the number of sockets that have not completed.
  void start_handshake(AcceptedSocket socket);

 private:
  class Handshake;

  void enqueue_step(std::shared_ptr<Handshake> handshake);
  void run_next_step();

  Tls& tls_;
  const CompletionHandler completion_handler_;
  asio::io_context io_{1};
  // The handshakes that can proceed, by peer host and then by sequence number.
  std::map<std::string, std::map<std::uint64_t, std::shared_ptr<Handshake>>> ready_;
  std::string previous_host_;
  std::uint64_t next_sequence_number_ = 0;
  std::jthread thread_;
};

}  // namespace holdfast
