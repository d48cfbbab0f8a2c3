#pragma once

#include "server/net/core/connection.hpp"
#include "tests/simulation/simulated_connection.hpp"
#include "tests/simulation/simulated_event_loop.hpp"

namespace holdfast::simulation {

// The server's socket for a simulated connection.
class SimulatedTransport final : public Transport {
 public:
  SimulatedTransport(Simulator& simulator, SimulatedEventLoop& loop,
                     std::shared_ptr<SimulatedConnection> link);

  void start(Connection& connection) override { connection_ = &connection; }
  void async_read(Connection& connection) override;
  bool async_write(Connection& connection, std::string_view bytes) override;
  void shutdown() override;
  void close() override;

 private:
  template <auto Handler>
  void post_completion();
  void poll_read();
  void complete_read();
  void complete_write();
  void fail_operation() { connection_->close(); }

  Simulator& simulator_;
  SimulatedEventLoop& loop_;
  std::shared_ptr<SimulatedConnection> link_;
  Connection* connection_ = nullptr;
  bool is_read_pending_ = false;
  std::size_t written_bytes_ = 0;
};

}  // namespace holdfast::simulation
