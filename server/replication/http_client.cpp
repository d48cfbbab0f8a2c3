#include "server/replication/http_client.hpp"

#include <map>

// GCC 16 reports a false array-bounds warning after inlining Boost 1.81's resolver.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#pragma GCC diagnostic pop

#include <format>

#include <boost/asio/ssl.hpp>

#include "server/base/address.hpp"
#include "server/base/beast.hpp"
#include "server/base/limits.hpp"

namespace holdfast {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;

struct EtcdUrl {
  std::string url;
  Address address;
  bool uses_tls;
};

namespace {

EtcdUrl parse_url(const std::string& url) {
  const bool uses_tls = url.starts_with("https://");
  std::string_view remaining = url;
  if (remaining.ends_with('/')) remaining.remove_suffix(1);
  if (uses_tls || url.starts_with("http://")) {
    if (const auto address = parse_address(remaining.substr(remaining.find('/') + 2)))
      return {url, *address, uses_tls};
  }
  throw std::runtime_error(std::format(
      "--etcd takes URLs such as http://10.0.0.1:2379 or https://etcd:2379, not '{}'", url));
}

asio::ssl::context make_tls_context(const EtcdOptions& options) {
  asio::ssl::context context(asio::ssl::context::tls_client);
  context.set_verify_mode(asio::ssl::verify_peer);
  const auto load_file = [](std::string_view option, const std::string& file, auto loader) {
    try {
      if (!file.empty()) loader(file);
    } catch (const boost::system::system_error& error) {
      throw std::runtime_error(
          std::format("cannot use {} {}: {}", option, file, error.code().message()));
    }
  };
  if (options.ca_cert_file.empty()) context.set_default_verify_paths();
  load_file("--etcd-ca-cert-file", options.ca_cert_file,
            [&](const std::string& file) { context.load_verify_file(file); });
  load_file("--etcd-cert-file", options.cert_file,
            [&](const std::string& file) { context.use_certificate_chain_file(file); });
  load_file("--etcd-key-file", options.key_file, [&](const std::string& file) {
    context.use_private_key_file(file, asio::ssl::context::pem);
  });
  return context;
}

}  // namespace

class HttpClient::Impl {
 public:
  explicit Impl(const EtcdOptions& options) : tls_(make_tls_context(options)) {
    for (const std::string& url : options.urls) urls_.push_back(parse_url(url));
  }

  const EtcdUrl& current_url() const { return urls_[url_index_]; }
  void use_next_endpoint() {
    stream_.reset();
    url_index_ = (url_index_ + 1) % urls_.size();
  }

  std::string post(const std::string& path, std::string body, std::chrono::milliseconds timeout) {
    deadline_ = std::chrono::steady_clock::now() + timeout;
    if (!stream_) connect();
    http::request<http::string_body> request(http::verb::post, path, 11, std::move(body));
    request.set(http::field::host, current_url().address.host);
    request.set(http::field::content_type, "application/json");
    request.prepare_payload();
    http::response_parser<http::string_body> parser;
    parser.body_limit(512 * limits::mib);

    const auto exchange = [&](auto& stream) {
      run_operation([&](auto on_complete) { http::async_write(stream, request, on_complete); });
      run_operation(
          [&](auto on_complete) { http::async_read(stream, buffer_, parser, on_complete); });
    };
    if (current_url().uses_tls) {
      exchange(*stream_);
    } else {
      exchange(stream_->next_layer());
    }
    if (!parser.keep_alive()) stream_.reset();
    return std::move(parser.get().body());
  }

 private:
  using OperationStatus = std::optional<boost::system::error_code>;
  struct Lookup {
    OperationStatus status;
    tcp::resolver::results_type endpoints;
  };
  struct Completion {
    template <typename... Results>
    void operator()(boost::system::error_code error, const Results&... /*results*/) const {
      *status = error;
    }
    OperationStatus* status;
  };

  void connect() {
    const Address& address = current_url().address;
    const tcp::resolver::results_type endpoints = resolve(address);
    stream_.emplace(io_, tls_);
    buffer_.clear();
    // Beast limits each read to the buffer's free capacity.
    buffer_.reserve(64 * limits::kib);
    run_operation([&](auto on_complete) {
      asio::async_connect(stream_->next_layer(), endpoints, on_complete);
    });
    stream_->next_layer().set_option(tcp::no_delay(true));
    if (!current_url().uses_tls) return;
    SSL_set_tlsext_host_name(stream_->native_handle(), address.host.c_str());
    stream_->set_verify_callback(asio::ssl::host_name_verification(address.host));
    run_operation([&](auto on_complete) {
      stream_->async_handshake(asio::ssl::stream_base::client, on_complete);
    });
  }

  // A DNS lookup can take many seconds and cannot be cancelled. A lookup that misses the deadline
  // continues on Asio's resolver thread, and the next attempt uses its result.
  tcp::resolver::results_type resolve(const Address& address) {
    const auto [entry, is_new] = lookups_.try_emplace(url_index_);
    Lookup* lookup = &entry->second;
    if (is_new) {
      resolver_.async_resolve(address.host, address.port,
                              [lookup](boost::system::error_code error, auto endpoints) {
                                *lookup = {error, std::move(endpoints)};
                              });
    }
    if (!run_until(lookup->status)) throw EtcdError("DNS lookup timed out");
    const Lookup completed = std::move(lookups_.extract(entry).mapped());
    if (*completed.status) throw EtcdError(completed.status->message());
    return completed.endpoints;
  }

  // Runs the asynchronous operation that `start` initiates. Throws EtcdError if it fails or misses
  // `deadline_`.
  template <typename Start>
  void run_operation(Start start) {
    OperationStatus status;
    start(Completion{&status});
    if (!run_until(status)) {
      stream_->next_layer().close();
      while (!status) io_.run_one();
      throw EtcdError("request timed out");
    }
    if (*status) throw EtcdError(status->message());
  }

  // Runs the event loop until `status` is set. Returns false if `deadline_` passes first.
  bool run_until(const OperationStatus& status) {
    io_.restart();
    while (!status && io_.run_one_until(deadline_) > 0) {
    }
    return status.has_value();
  }

  asio::io_context io_{1};
  tcp::resolver resolver_{io_};
  std::map<std::size_t, Lookup> lookups_;  // keyed by index into `urls_`
  asio::ssl::context tls_;
  std::vector<EtcdUrl> urls_;
  std::size_t url_index_ = 0;
  std::optional<asio::ssl::stream<tcp::socket>> stream_;  // http:// uses only the socket
  boost::beast::flat_buffer buffer_;
  std::chrono::steady_clock::time_point deadline_;
};

HttpClient::HttpClient(const EtcdOptions& options) : impl_(std::make_unique<Impl>(options)) {}
HttpClient::~HttpClient() = default;

std::string HttpClient::post(const std::string& path, std::string body,
                             std::chrono::milliseconds timeout) {
  return impl_->post(path, std::move(body), timeout);
}

const std::string& HttpClient::url() const { return impl_->current_url().url; }
void HttpClient::use_next_endpoint() { impl_->use_next_endpoint(); }

}  // namespace holdfast
