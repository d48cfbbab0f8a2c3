#include "bench/scenarios/scenarios.hpp"

namespace holdfast::bench {
namespace {

Measurement measure_handshakes(const BenchContext& bench, const Server& server, Endpoint endpoint,
                               const std::string& groups) {
  endpoint.tls_groups = groups;
  // The reply proves that the server has finished its side of the handshake.
  const auto connect = [&] { Connection(endpoint).call_and_expect({"PING"}, "+PONG\r\n"); };
  connect();  // Keeps OpenSSL's initialization out of the measurement.

  const Seconds cpu_before = server.get_cpu_time();
  const auto end_time = Clock::now() + bench.duration;
  double handshake_count = 0;
  do {
    connect();
    ++handshake_count;
  } while (Clock::now() < end_time);
  const Seconds cpu_per_handshake = (server.get_cpu_time() - cpu_before) / handshake_count;
  return {"server CPU per handshake, " + (groups.empty() ? "default groups" : groups),
          cpu_per_handshake.count(),
          Unit::time,
          {.min_speedup = 1}};
}

}  // namespace

void run_tls_handshake(const BenchContext& bench) {
  const TlsPort tls_port(KeyType::rsa2048);
  bench.run_comparison(
      "tls-handshake: connect, complete a full handshake with an RSA-2048 certificate, PING and "
      "close; one connection at a time",
      {ServerKind::holdfast, ServerKind::reference, ServerKind::redis},
      [&](const Program& program) -> Measurements {
        const Server server(program, tls_port.make_options(program));
        return {measure_handshakes(bench, server, tls_port.endpoint(), ""),
                measure_handshakes(bench, server, tls_port.endpoint(), "X25519")};
      });
}

}  // namespace holdfast::bench
