# shellcheck shell=bash
# Creates certificates for 127.0.0.1 in the working directory. It requires support.sh.

key_options=(-newkey ec -pkeyopt ec_paramgen_curve:P-256)

# make_certificate NAME [CA_NAME]: generates the key that key_options describes.
make_certificate() {
  openssl req -x509 "${key_options[@]}" -noenc -days 1 -subj "/CN=$1" \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$1.key" -out "$1.crt" \
    ${2:+-CA "$2.crt" -CAkey "$2.key"} 2>openssl.log || fail "$(<openssl.log)"
}

use_certificate() { cp "$1.crt" live.crt && cp "$1.key" live.key; }
