#include "server/net/network.hpp"

#include <csignal>
#include <deque>
#include <thread>

#include <boost/asio/signal_set.hpp>
#include <fcntl.h>
#include <sys/resource.h>

#include "server/base/logging.hpp"
#include "server/dispatch/admission.hpp"
#include "server/net/asio_event_loop.hpp"
#include "server/net/core/worker.hpp"
#include "server/net/listener.hpp"
#include "server/net/pending_handshakes.hpp"
#include "server/net/socket_transport.hpp"
#include "server/net/tls_handshaker.hpp"
#include "server/net/tls_transport.hpp"

namespace holdfast {
namespace {

std::deque<AsioEventLoop> make_event_loops(std::size_t count, const SystemClock& clock) {
  std::deque<AsioEventLoop> loops;
  while (loops.size() < count) loops.emplace_back(clock);
  return loops;
}

// In a process with threads, each doubling of the descriptor table blocks accept() for an RCU grace
// period, which can take tens of milliseconds.
void grow_descriptor_table(std::size_t max_clients) {
  constexpr rlim_t max_preallocated_descriptors = 1 << 17;
  constexpr rlim_t other_descriptors = 1024;
  rlimit file_limit{};
  ::getrlimit(RLIMIT_NOFILE, &file_limit);
  const auto size = std::min<rlim_t>(
      {max_clients + other_descriptors, file_limit.rlim_cur, max_preallocated_descriptors});
  const FileDescriptor highest(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, static_cast<int>(size) - 1));
}

}  // namespace

struct Network::Impl {
  struct ListenerEntry {
    Listener listener;
    Tls* tls;  // nullptr for unencrypted connections
  };

  Impl(std::size_t thread_count, const SystemClock& clock)
      : loops(make_event_loops(thread_count, clock)) {}

  // The first loop also accepts connections and handles signals.
  asio::io_context& main_io() { return loops.front().io(); }

  // Returns the bound port, which is the same for all `addresses`.
  std::uint16_t listen(const std::vector<std::string>& addresses, std::uint16_t requested_port,
                       std::string_view option, Tls* tls) {
    std::uint16_t bound_port = requested_port;
    for (const std::string& address : addresses) {
      listeners.emplace_back(Listener(main_io(), address, bound_port, option), tls);
      bound_port = listeners.back().listener.port();
    }
    return bound_port;
  }

  void accept_connection(ServerState& server, std::deque<Worker>& workers,
                         std::deque<TlsHandshaker>* handshakers, int descriptor,
                         asio::generic::stream_protocol protocol, std::string address) {
    AcceptedSocket accepted{FileDescriptor(descriptor), protocol, std::move(address)};
    if (!admit_connection(server, &pending_handshakes)) {
      server.connections_rejected.add();
      constexpr std::string_view reply = "-ERR max number of clients reached\r\n";
      if (handshakers == nullptr) ::send(descriptor, reply.data(), reply.size(), MSG_DONTWAIT);
      return;
    }
    if (handshakers == nullptr) return pass_to_worker(server, workers, std::move(accepted));
    // This bounds the handshakers' queues, and the queue of completed handshakes.
    ++server.client_count;
    pending_handshakes.add(descriptor, server.store.clock().now());
    (*handshakers)[handshake_count++ % handshakers->size()].start_handshake(std::move(accepted));
  }

  // Runs on a handshaker's thread.
  void complete_handshake(ServerState& server, std::deque<Worker>& workers,
                          AcceptedSocket accepted) {
    pending_handshakes.remove(accepted.descriptor.get());
    if (accepted.session == nullptr) {
      --server.client_count;
      return;
    }
    asio::post(main_io(), [this, &server, &workers, accepted = std::move(accepted)]() mutable {
      --server.client_count;
      pass_to_worker(server, workers, std::move(accepted));
    });
  }

  void pass_to_worker(ServerState& server, std::deque<Worker>& workers, AcceptedSocket accepted) {
    const ClientId id = last_client_id + 1;
    const std::size_t worker_index = queues.get_worker_index(id);
    AsioEventLoop& loop = loops[worker_index];
    Socket socket(loop.io().get_executor());
    // Registering the descriptor with epoll can fail, which must not stop the server.
    if (ErrorCode error; socket.assign(accepted.protocol, accepted.descriptor.get(), error)) {
      return server.connections_rejected.add();
    }
    accepted.descriptor.release();
    last_client_id = id;
    std::unique_ptr<Transport> transport;
    if (accepted.session == nullptr) {
      transport = std::make_unique<SocketTransport>(std::move(socket), loop);
    } else {
      transport = std::make_unique<TlsTransport>(std::move(socket), loop, *tls_context,
                                                 std::move(accepted.session));
    }
    workers[worker_index].accept(std::move(transport), id, std::move(accepted.peer_address));
  }

  std::deque<AsioEventLoop> loops;
  WorkerQueues queues{loops};
  asio::signal_set signals{main_io(), SIGINT, SIGTERM};
  std::deque<ListenerEntry> listeners;
  std::uint16_t port = 0;
  std::uint16_t tls_port = 0;
  Tls* tls_context = nullptr;
  ClientId last_client_id = 0;
  std::size_t handshake_count = 0;
  PendingHandshakes pending_handshakes;
};

Network::Network(const Options& options, const SystemClock& clock)
    : impl_(std::make_unique<Impl>(options.threads, clock)) {
  Impl& impl = *impl_;
  if (options.port) impl.port = impl.listen(options.addresses, *options.port, "--port", nullptr);
  if (options.tls_port) {
    impl.tls_context = options.tls;
    impl.tls_port = impl.listen(options.addresses, *options.tls_port, "--tls-port", options.tls);
  }
  if (!options.socket_path.empty()) {
    const auto permissions = static_cast<std::filesystem::perms>(options.socket_mode);
    impl.listeners.emplace_back(Listener(impl.main_io(), options.socket_path, permissions),
                                nullptr);
  }
}

Network::~Network() = default;

bool Network::are_all_loopback(const std::vector<std::string>& addresses, std::string_view option) {
  // Unlike all_of, count_if validates every address.
  return std::ranges::count_if(addresses, std::bind_front(is_loopback, option)) ==
         std::ssize(addresses);
}

std::uint16_t Network::port() const { return impl_->port; }
std::uint16_t Network::tls_port() const { return impl_->tls_port; }
WorkerQueues& Network::worker_queues() { return impl_->queues; }

std::string Network::format_addresses() const {
  std::string text;
  for (const auto& [listener, tls] : impl_->listeners) {
    text +=
        (text.empty() ? "" : ", ") + listener.format_address() + (tls == nullptr ? "" : " (TLS)");
  }
  return text;
}

void Network::run(ServerState& server) {
  Impl& impl = *impl_;
  std::deque<Worker> workers;
  for (std::size_t index = 0; index < impl.loops.size(); ++index) {
    workers.emplace_back(server, impl.queues, index);
  }
  const std::jthread table_thread(grow_descriptor_table, server.settings.max_clients);
  std::deque<TlsHandshaker> handshakers;
  while (impl.tls_context != nullptr && handshakers.size() < workers.size()) {
    handshakers.emplace_back(
        *impl.tls_context,
        std::bind_front(&Impl::complete_handshake, &impl, std::ref(server), std::ref(workers)));
  }
  // Fewer than the connections that an iteration can close, so that churn builds no backlog.
  constexpr int accept_batch_size = 8;
  for (auto& [listener, tls] : impl.listeners) {
    listener.start(std::bind_front(&Impl::accept_connection, &impl, std::ref(server),
                                   std::ref(workers), tls == nullptr ? nullptr : &handshakers),
                   accept_batch_size);
  }
  impl.signals.async_wait([&impl](ErrorCode /*error*/, int signal) {
    logging::info("stopping on {}", signal == SIGINT ? "SIGINT" : "SIGTERM");
    for (Impl::ListenerEntry& entry : impl.listeners) entry.listener.stop();
    impl.queues.stop_workers();
  });

  // The calling thread runs the first loop.
  std::vector<std::jthread> threads;
  for (std::size_t index = 1; index < impl.loops.size(); ++index) {
    threads.emplace_back(&AsioEventLoop::run, &impl.loops[index]);
  }
  impl.loops.front().run();
}

}  // namespace holdfast
