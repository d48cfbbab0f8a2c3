#include "server/net/tls_groups.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include <openssl/ssl.h>

namespace holdfast {
namespace {

struct TlsGroup {
  int nid;
  std::uint16_t id;  // in the IANA registry of supported groups
};
using TlsGroups = std::span<const TlsGroup>;
using ExtensionBytes = std::span<const unsigned char>;

constexpr std::array<TlsGroup, 2> fast_groups{{{NID_X25519, 29}, {NID_X9_62_prime256v1, 23}}};
// Indexed by a bit mask. They are static, because a session can outlive a reload.
constinit std::array<TlsGroups, 4> fast_group_subsets{TlsGroups(), TlsGroups(fast_groups).first(1),
                                                      TlsGroups(fast_groups).last(1), fast_groups};

// P-384, P-521, X448 and FFDHE. Any other group, such as a post-quantum one, is left to OpenSSL.
bool is_slow_group(std::uint16_t id) {
  return id == 24 || id == 25 || id == 30 || (id >= 256 && id <= 260);
}

// Returns the entries of a ClientHello extension that is a list with a 16-bit length.
ExtensionBytes get_extension_list(SSL* session, unsigned type) {
  const unsigned char* bytes = nullptr;
  std::size_t size = 0;
  if (SSL_client_hello_get0_ext(session, type, &bytes, &size) != 1 || size < 4) return {};
  return ExtensionBytes(bytes, size).subspan(2);
}

std::uint16_t read_group_id(ExtensionBytes list, std::size_t offset) {
  return static_cast<std::uint16_t>(list[offset] << 8 | list[offset + 1]);
}

int select_groups(SSL* session, int* /*alert*/, void* allowed_groups) {
  const ExtensionBytes supported = get_extension_list(session, TLSEXT_TYPE_supported_groups);
  // Only TLS 1.3 has key shares.
  const ExtensionBytes key_shares = get_extension_list(session, TLSEXT_TYPE_key_share);
  if (supported.empty() ||
      !is_slow_group(read_group_id(key_shares.empty() ? supported : key_shares, 0))) {
    return SSL_CLIENT_HELLO_SUCCESS;
  }
  for (const TlsGroup& group : *static_cast<const TlsGroups*>(allowed_groups)) {
    for (std::size_t offset = 0; offset + 1 < supported.size(); offset += 2) {
      if (read_group_id(supported, offset) != group.id) continue;
      // TLS 1.3 requests a new key share only if it accepts none. TLS 1.2 requires the curve of a
      // client's certificate to be in the list.
      std::array nids{group.nid, NID_secp384r1, NID_secp521r1};
      const bool is_tls_1_3 = !key_shares.empty();
      SSL_set1_groups(session, nids.data(), is_tls_1_3 ? 1 : std::ssize(nids));
      if (!is_tls_1_3) SSL_set_options(session, SSL_OP_CIPHER_SERVER_PREFERENCE);
      return SSL_CLIENT_HELLO_SUCCESS;
    }
  }
  return SSL_CLIENT_HELLO_SUCCESS;
}

// OpenSSL 3.0 has no getter for the configured groups, so this offers `nid` in a ClientHello.
bool is_group_allowed(SSL_CTX* context, int nid) {
  using Session = std::unique_ptr<SSL, decltype(&SSL_free)>;
  const Session server(SSL_new(context), SSL_free);
  const Session client(SSL_new(context), SSL_free);
  BIO* server_end = nullptr;
  BIO* client_end = nullptr;
  if (!server || !client || BIO_new_bio_pair(&server_end, 0, &client_end, 0) != 1) return false;
  SSL_set_bio(server.get(), server_end, server_end);
  SSL_set_bio(client.get(), client_end, client_end);
  if (SSL_set_ssl_method(client.get(), TLS_client_method()) != 1 ||
      SSL_set1_groups(client.get(), &nid, 1) != 1) {
    return false;
  }
  SSL_connect(client.get());
  SSL_accept(server.get());
  return SSL_get_negotiated_group(server.get()) == nid;
}

}  // namespace

void prefer_fast_groups(SSL_CTX* context) {
  std::size_t mask = 0;
  for (std::size_t index = 0; index < fast_groups.size(); ++index) {
    if (is_group_allowed(context, fast_groups[index].nid)) mask |= std::size_t{1} << index;
  }
  SSL_CTX_set_client_hello_cb(context, select_groups, &fast_group_subsets[mask]);
}

}  // namespace holdfast
