#pragma once

#include <atomic>
#include <deque>
#include <utility>

#include "server/acl/authenticator.hpp"
#include "server/dispatch/client_registry.hpp"
#include "server/dispatch/command_registry.hpp"
#include "server/dispatch/connection_manager.hpp"
#include "server/dispatch/counters.hpp"
#include "server/dispatch/message_router.hpp"
#include "server/dispatch/node_status.hpp"
#include "server/dispatch/owner_digest.hpp"
#include "server/dispatch/script_engine.hpp"
#include "server/dispatch/settings.hpp"
#include "server/store/store.hpp"

namespace holdfast {

// The components that commands operate on. Each must outlive the ServerState.
struct ServerComponents {
  const CommandRegistry& commands;
  Store& store;
  ChannelStore& channels;
  UserRegistry& users;
  ScriptEngine& scripts;
  ConnectionManager& connections;
  NodeStatus& node;
};

// The state that all connections share. It is complete once constructed.
struct ServerState : ServerComponents {
  ServerState(Settings initial_settings, const ServerComponents& components)
      : ServerComponents(components), settings(std::move(initial_settings)) {
    for (std::size_t i = 0; i < settings.threads; ++i) {
      thread_counters.emplace_back(commands.commands().size());
      message_routers.emplace_back(channels);
    }
    channels.set_max_queued_bytes(settings.budget.queued_message_bytes);
    store.accounts().set_quotas(settings.user_quotas);
    store.set_max_restored_bytes(settings.budget.max_restored_bytes);
  }

  // The size of the pool for buffers beyond the connections' reserves. It is 0 from a failed
  // allocation until the system has memory again.
  std::size_t get_buffer_pool_limit() const {
    return MemoryReserve::try_restore() ? settings.budget.pooled_buffer_bytes : 0;
  }

  const Settings settings;
  const OwnerHasher owner_hasher;
  std::deque<ThreadCounters> thread_counters;  // by thread index
  std::deque<MessageRouter> message_routers;   // by thread index
  ClientRegistry client_registry;
  Authenticator authenticator{users};

  alignas(64) std::atomic<std::size_t> client_count = 0;
  std::atomic<std::size_t> pooled_buffer_bytes = 0;
  Counter connections_accepted;
  Counter connections_rejected;
  Counter connections_evicted;
  SharedHistogram<Duration> wait_times;
};

}  // namespace holdfast
