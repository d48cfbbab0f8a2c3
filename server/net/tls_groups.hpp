#pragma once

struct ssl_ctx_st;

namespace holdfast {

// Makes the server choose X25519 or P-256 for the key exchange if the client supports one and
// OpenSSL's configuration allows it. OpenSSL would follow the client's preference, and its P-384,
// P-521 and finite-field groups cost several times as much as an RSA-2048 signature.
// `context` must have its certificate and key.
void prefer_fast_groups(ssl_ctx_st* context);

}  // namespace holdfast
