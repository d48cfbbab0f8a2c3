// This is the only file in this layer that includes Beast, which is slow to compile.
#include "server/http/web_server.hpp"

#include <algorithm>
#include <deque>
#include <format>
#include <list>

#include <poll.h>

#include "server/base/beast.hpp"
#include "server/base/limits.hpp"
#include "server/base/logging.hpp"
#include "server/http/http_stream.hpp"
#include "server/http/router.hpp"
#include "server/http/step_scheduler.hpp"
#include "server/net/listener.hpp"

namespace holdfast {
namespace {

namespace http = boost::beast::http;

constexpr const char* content_security_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

TransportPolicy select_plaintext_policy(const WebServer::Options& options,
                                        const std::string& address) {
  if (options.allows_plaintext) return TransportPolicy::unrestricted;
  if (options.tls != nullptr) return TransportPolicy::probes_only;
  return is_loopback("--http-bind", address) ? TransportPolicy::unrestricted
                                             : TransportPolicy::anonymous_only;
}

}  // namespace

// One HTTP connection. Its pending asynchronous operations own it.
class HttpSession : public std::enable_shared_from_this<HttpSession> {
 public:
  // The open sessions, ordered by the time of their last request, oldest first.
  using LruList = std::list<HttpSession*>;

  // `plaintext_policy` applies if the client does not use TLS.
  HttpSession(Socket socket, Tls* tls, std::string peer, TransportPolicy plaintext_policy,
              const HttpRouter& router, StepScheduler& search_scheduler, LruList& sessions)
      : stream_(std::move(socket), tls, std::move(peer)),
        plaintext_policy_(plaintext_policy),
        deadline_timer_(stream_.get_executor()),
        login_timer_(stream_.get_executor()),
        router_(router),
        search_scheduler_(search_scheduler),
        sessions_(sessions),
        lru_position_(sessions.insert(sessions.end(), this)) {}
  HttpSession(const HttpSession&) = delete;
  HttpSession& operator=(const HttpSession&) = delete;
  ~HttpSession() { close(); }

  void close() {
    if (!stream_.socket().is_open()) return;
    close_socket(stream_.socket());
    sessions_.erase(lru_position_);
  }

  // A pending timer would keep the session's memory allocated.
  void evict() {
    close();
    login_timer_.cancel();
  }

  // Nothing reads the socket during a login's delay, so a disconnect is not noticed otherwise.
  bool is_abandoned_login() {
    pollfd request{.fd = stream_.socket().native_handle(), .events = POLLRDHUP};
    return delayed_login_ != nullptr && ::poll(&request, 1, 0) > 0;
  }

  void start() {
    reset_deadline();
    stream_.async_start(make_handler(&HttpSession::read_request));
  }

 private:
  // All completion handlers share this type, so that Asio's templates are instantiated once.
  struct Handler {
    std::shared_ptr<HttpSession> self;
    void (HttpSession::*method)(ErrorCode);

    void operator()(ErrorCode error, std::size_t /*byte_count*/ = 0) const {
      if (self->stream_.socket().is_open()) ((*self).*method)(error);
    }
  };
  Handler make_handler(void (HttpSession::*method)(ErrorCode)) {
    return {shared_from_this(), method};
  }

  void reset_deadline() {
    deadline_timer_.expires_after(limits::http_timeout);
    deadline_timer_.async_wait([weak_self = weak_from_this()](ErrorCode cancelled) {
      if (const auto self = weak_self.lock(); self && !cancelled) self->close();
    });
  }

  void read_request(ErrorCode error) {
    if (error) return;
    reset_deadline();
    parser_.emplace().header_limit(limits::max_http_header_bytes);
    http::async_read_header(stream_, input_, *parser_, make_handler(&HttpSession::on_request));
  }

  void on_request(ErrorCode error) {
    if (error == http::error::end_of_stream || error == asio::ssl::error::stream_truncated) return;
    if (error == http::error::header_limit)
      return write_response({431, "The request headers are too large.\n"});
    if (error)
      return write_response({400, std::format("Bad HTTP request: {}.\n", error.message())});

    sessions_.splice(sessions_.end(), sessions_, lru_position_);
    handle_result(router_.handle_request(get_request()));
  }

  WebRequest get_request() const {
    const auto& request = parser_->get();
    return {.method = request.method_string(),
            .target = request.target(),
            .host = request[http::field::host],
            .authorization = request[http::field::authorization],
            .transport_policy =
                stream_.is_encrypted() ? TransportPolicy::unrestricted : plaintext_policy_,
            .peer_address = stream_.peer()};
  }

  void handle_result(HttpRouter::Response result) {
    if (auto* attempt = std::get_if<LoginAttempt>(&result)) {
      delayed_login_ = std::make_unique<LoginAttempt>(std::move(*attempt));
      login_timer_.expires_after(limits::login_delay);
      return login_timer_.async_wait(make_handler(&HttpSession::finish_login));
    }
    if (auto* response = std::get_if<WebResponse>(&result))
      return write_response(std::move(*response));
    search_ = std::move(std::get<std::unique_ptr<LeaseSearch>>(result));
    schedule_search_step();
  }

  void schedule_search_step() {
    search_scheduler_.schedule([self = shared_from_this()] {
      if (!self->stream_.socket().is_open()) return false;
      self->continue_search();
      return true;
    });
  }

  void finish_login(ErrorCode /*error*/) {
    const std::unique_ptr<LoginAttempt> attempt = std::move(delayed_login_);
    handle_result(router_.finish_login(get_request(), std::move(*attempt)));
  }

  void continue_search() {
    if (std::optional<WebResponse> response = search_->step()) {
      search_.reset();
      return write_response(std::move(*response));
    }
    schedule_search_step();
  }

  void write_response(WebResponse response) {
    response_ = {};
    response_.result(response.status);
    // Request bodies are never read, so a connection cannot be reused after a request with a body.
    response_.keep_alive(parser_->is_done() && parser_->keep_alive() &&
                         !response.closes_connection);
    response_.content_length(response.body.size());
    response_.set(http::field::content_type, response.content_type);
    response_.set(http::field::cache_control, "no-store");
    response_.set("Content-Security-Policy", content_security_policy);
    response_.set("Cross-Origin-Resource-Policy", "same-origin");
    response_.set("X-Content-Type-Options", "nosniff");
    if (response_.result() == http::status::unauthorized) {
      response_.set(http::field::www_authenticate, R"(Basic realm="Holdfast", charset="UTF-8")");
    } else if (response_.result() == http::status::method_not_allowed) {
      response_.set(http::field::allow, "GET, HEAD");
    }
    if (parser_->get().method() != http::verb::head) response_.body() = std::move(response.body);
    http::async_write(stream_, response_, make_handler(&HttpSession::on_written));
  }

  void on_written(ErrorCode error) {
    if (error) return;
    if (response_.keep_alive()) return read_request({});
    // Closing with unread input would reset the connection, and the peer could lose the response.
    stream_.async_shutdown(make_handler(&HttpSession::drain_input));
  }

  void drain_input(ErrorCode error) {
    if (error) return;
    input_.clear();
    stream_.socket().async_read_some(input_.prepare(limits::max_http_header_bytes),
                                     make_handler(&HttpSession::drain_input));
  }

  HttpStream stream_;
  TransportPolicy plaintext_policy_;
  Timer deadline_timer_;
  Timer login_timer_;
  const HttpRouter& router_;
  StepScheduler& search_scheduler_;
  LruList& sessions_;
  LruList::iterator lru_position_;
  boost::beast::flat_buffer input_;
  std::optional<http::request_parser<http::empty_body>> parser_;
  std::unique_ptr<LeaseSearch> search_;
  std::unique_ptr<LoginAttempt> delayed_login_;
  http::response<http::string_body> response_;
};

struct WebServer::Impl {
  struct ListenerEntry {
    Listener listener;
    TransportPolicy plaintext_policy;
  };

  void accept_connection(TransportPolicy plaintext_policy, int descriptor,
                         asio::generic::stream_protocol protocol, std::string peer) {
    Socket socket(io.get_executor());
    if (ErrorCode error; socket.assign(protocol, descriptor, error)) {
      ::close(descriptor);
      return;
    }
    // Evict the least recently used session. Rejecting the new connection instead would let idle
    // connections make a health check fail.
    if (sessions.size() == limits::max_http_connections) {
      const auto abandoned = std::ranges::find_if(sessions, &HttpSession::is_abandoned_login);
      (abandoned != sessions.end() ? *abandoned : sessions.front())->evict();
    }
    std::make_shared<HttpSession>(std::move(socket), tls, std::move(peer), plaintext_policy,
                                  *router, search_scheduler, sessions)
        ->start();
  }

  std::vector<std::string> host_names;
  Tls* tls = nullptr;
  std::optional<HttpRouter> router;
  std::list<HttpSession*> sessions;  // outlives `io`, whose handlers own the sessions
  asio::io_context io{1};
  StepScheduler search_scheduler{io};
  std::deque<ListenerEntry> listeners;
};

WebServer::WebServer(Options options) {
  if (!options.port) return;
  impl_ = std::make_unique<Impl>();
  impl_->host_names = std::move(options.host_names);
  impl_->tls = options.tls;
  for (const std::string& address : options.addresses) {
    impl_->listeners.emplace_back(Listener(impl_->io, address, *options.port, "--http-port"),
                                  select_plaintext_policy(options, address));
    options.port = impl_->listeners.back().listener.port();
  }
}

WebServer::~WebServer() = default;

std::jthread WebServer::start(ServerState& server) {
  if (impl_ == nullptr) return {};
  Impl& impl = *impl_;
  impl.router.emplace(server, impl.host_names);
  for (auto& [listener, plaintext_policy] : impl.listeners) {
    listener.start(std::bind_front(&Impl::accept_connection, &impl, plaintext_policy));
    if (plaintext_policy == TransportPolicy::anonymous_only &&
        server.users.get_anonymous_user() == nullptr) {
      logging::warn(
          "http://{}/ serves only /healthz and /readyz, because passwords would be unencrypted; "
          "set --tls-port, --http-bind 127.0.0.1 or --http-allow-plaintext",
          listener.format_address());
    } else {
      logging::info("the status page is at {}://{}/", impl.tls == nullptr ? "http" : "https",
                    listener.format_address());
    }
  }
  return std::jthread([&impl](const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [&impl] { impl.io.stop(); });
    impl.io.run();
  });
}

}  // namespace holdfast
