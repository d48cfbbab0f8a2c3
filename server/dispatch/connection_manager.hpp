#pragma once

#include <functional>

#include "server/pubsub/notifier.hpp"

namespace holdfast {

// Controls the connections from any thread. Calls take effect in the order in which they are made.
class ConnectionManager {
 public:
  virtual ~ConnectionManager() = default;

  // Schedules the connection, so that it notices ClientInfo::is_killed.
  virtual void wake_client(ClientId client_id) = 0;
  // Resumes the connections that have deferred replies. It is the log's CommitListener.
  virtual void notify_commit() = 0;
  // Makes each connection check the node's role and its user again.
  virtual void revalidate_all() = 0;
  virtual void disconnect_all() = 0;
  // Runs `work` while no worker is serving or sweeping. It must not be called from a worker.
  virtual void run_with_workers_paused(const std::function<void()>& work) = 0;
};

}  // namespace holdfast
