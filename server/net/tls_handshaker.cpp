#include "server/net/tls_handshaker.hpp"

#include <array>

#include <boost/asio/executor_work_guard.hpp>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include "server/base/limits.hpp"

namespace holdfast {

// One connection. Either its pending wait or the handshaker's queue owns it.
class TlsHandshaker::Handshake : public std::enable_shared_from_this<Handshake> {
 public:
  Handshake(TlsHandshaker& handshaker, AcceptedSocket accepted)
      : sequence_number(handshaker.next_sequence_number_++),
        handshaker_(handshaker),
        accepted_(std::move(accepted)),
        socket_(handshaker.io_.get_executor()),
        timer_(handshaker.io_.get_executor()) {}
  Handshake(const Handshake&) = delete;
  Handshake& operator=(const Handshake&) = delete;
  ~Handshake() { unregister_socket(); }

  std::string get_host() const {
    return accepted_.peer_address.substr(0, accepted_.peer_address.rfind(':'));
  }

  void start() {
    ErrorCode error;
    if (socket_.assign(accepted_.protocol, accepted_.descriptor.get(), error) ||
        socket_.native_non_blocking(true, error)) {
      return finish(false);
    }
    wait_for_peer(Socket::wait_read);
  }

  void run_step() {
    if (has_failed_) return discard_input();
    if (accepted_.session == nullptr && !create_session()) return finish(false);
    SSL* session = accepted_.session.get();
    ERR_clear_error();
    switch (SSL_get_error(session, SSL_do_handshake(session))) {
      case SSL_ERROR_NONE:
        return finish(true);
      case SSL_ERROR_WANT_READ:
        return wait_for_peer(Socket::wait_read);
      case SSL_ERROR_WANT_WRITE:
        return wait_for_peer(Socket::wait_write);
      case SSL_ERROR_SSL:
        return begin_graceful_close();
      default:
        return finish(false);
    }
  }

  const std::uint64_t sequence_number;

 private:
  using SteadyClock = std::chrono::steady_clock;

  bool create_session() {
    // A peer that has given up during its time in the queue is not worth a signature.
    pollfd request{.fd = accepted_.descriptor.get(), .events = POLLRDHUP};
    if (::poll(&request, 1, 0) > 0) return false;
    accepted_.session = handshaker_.tls_.make_session();
    // Without read-ahead, the first request stays in the socket for the worker.
    return accepted_.session != nullptr && SSL_set_fd(accepted_.session.get(), request.fd) == 1;
  }

  // Only this wait counts towards the timeout, so a long queue fails no handshake.
  void wait_for_peer(Socket::wait_type event) {
    timer_.expires_after(remaining_timeout_);
    timer_.async_wait([weak_self = weak_from_this()](ErrorCode cancelled) {
      const auto self = weak_self.lock();
      if (cancelled || !self || !self->socket_.is_open()) return;
      if (self->timer_.expiry() <= SteadyClock::now()) self->socket_.cancel();
    });
    socket_.async_wait(event, [this, self = shared_from_this()](ErrorCode error) {
      remaining_timeout_ = timer_.expiry() - SteadyClock::now();
      timer_.expires_at(SteadyClock::time_point::max());
      if (error || remaining_timeout_ <= SteadyClock::duration{}) return finish(false);
      handshaker_.enqueue_step(self);
    });
  }

  // Closing with unread input would reset the connection, and the peer could lose the alert.
  void begin_graceful_close() {
    constexpr std::chrono::seconds linger_timeout{2};
    handshaker_.tls_.report_failure(accepted_.peer_address);
    has_failed_ = true;
    accepted_.session.reset();
    shutdown_socket(socket_);
    remaining_timeout_ = linger_timeout;
    wait_for_peer(Socket::wait_read);
  }

  void discard_input() {
    constexpr std::size_t max_discarded_bytes = 256 * limits::kib;
    std::array<char, 16 * limits::kib> buffer;
    const ssize_t count = ::recv(accepted_.descriptor.get(), buffer.data(), buffer.size(), 0);
    if (count == 0 || (count < 0 && errno != EAGAIN)) return finish(false);
    if (count > 0) discarded_bytes_ += static_cast<std::size_t>(count);
    discarded_bytes_ < max_discarded_bytes ? wait_for_peer(Socket::wait_read) : finish(false);
  }

  void finish(bool is_established) {
    unregister_socket();
    if (!is_established) accepted_.session.reset();
    handshaker_.completion_handler_(std::move(accepted_));
  }

  // `accepted_` owns the descriptor.
  void unregister_socket() {
    if (ErrorCode ignored; socket_.is_open()) std::ignore = socket_.release(ignored);
  }

  TlsHandshaker& handshaker_;
  AcceptedSocket accepted_;
  Socket socket_;
  Timer timer_;
  SteadyClock::duration remaining_timeout_ = limits::tls_handshake_timeout;
  std::size_t discarded_bytes_ = 0;
  bool has_failed_ = false;
};

TlsHandshaker::TlsHandshaker(Tls& tls, CompletionHandler completion_handler)
    : tls_(tls), completion_handler_(std::move(completion_handler)), thread_([this] {
        const auto work_guard = asio::make_work_guard(io_);
        io_.run();
      }) {}

TlsHandshaker::~TlsHandshaker() { io_.stop(); }

void TlsHandshaker::start_handshake(AcceptedSocket socket) {
  asio::post(io_, [this, socket = std::move(socket)]() mutable {
    std::make_shared<Handshake>(*this, std::move(socket))->start();
  });
}

void TlsHandshaker::enqueue_step(std::shared_ptr<Handshake> handshake) {
  if (ready_.empty()) asio::post(io_, [this] { run_next_step(); });
  auto& host_queue = ready_[handshake->get_host()];
  const std::uint64_t sequence_number = handshake->sequence_number;
  host_queue.emplace(sequence_number, std::move(handshake));
}

void TlsHandshaker::run_next_step() {
  auto entry = ready_.upper_bound(previous_host_);
  if (entry == ready_.end()) entry = ready_.begin();
  auto& [host, host_queue] = *entry;
  previous_host_ = host;
  const auto node = host_queue.extract(host_queue.begin());
  if (host_queue.empty()) ready_.erase(entry);
  if (!ready_.empty()) asio::post(io_, [this] { run_next_step(); });
  node.mapped()->run_step();
}

}  // namespace holdfast
