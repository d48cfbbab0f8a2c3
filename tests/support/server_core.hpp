#pragma once

#include "server/commands/command_table.hpp"
#include "server/dispatch/server_state.hpp"
#include "server/script/engine.hpp"

namespace holdfast::test {

// The layers below the workers, constructed as the real program constructs them. The store is not
// started, and the only user is the default one.
struct ServerCore {
  // `hash_entropy` seeds the store's hash function.
  ServerCore(const Clock& clock, Notifier& notifier, ConnectionManager& connections,
             const Settings& settings, std::string_view hash_entropy,
             std::unique_ptr<ScriptEngine> script_engine = nullptr)
      : channels(notifier),
        store(clock, notifier, channels, settings.max_memory, hash_entropy),
        scripts(script_engine ? std::move(script_engine) : make_script_engine(settings.threads)),
        state(settings,
              {get_command_registry(), store, channels, users, *scripts, connections, node}) {}

  ChannelStore channels;
  Store store;
  UserRegistry users;
  std::unique_ptr<ScriptEngine> scripts;
  NodeStatus node;
  ServerState state;
};

}  // namespace holdfast::test
