#pragma once

namespace holdfast::bench {

// Listens on `port` and replies `:1` to each request without parsing it. Its results show the limit
// that the kernel and the load generator impose, and the machine's measurement noise.
[[noreturn]] void run_baseline_server(int port);

}  // namespace holdfast::bench
