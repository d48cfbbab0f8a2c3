#pragma once

#include "server/dispatch/command_registry.hpp"

// Each family's file holds its handlers and their rows. To add a command, add both there and run
// `./dev docs`. Only a new family needs an entry here.
namespace holdfast {

using CommandRows = std::span<const Command>;

CommandRows get_lease_commands();
CommandRows get_lease_query_commands();
CommandRows get_batch_commands();
CommandRows get_purge_commands();
CommandRows get_grace_commands();
CommandRows get_keyspace_commands();
CommandRows get_pubsub_commands();
CommandRows get_publish_commands();
CommandRows get_string_set_commands();
CommandRows get_string_commands();
CommandRows get_counter_commands();
CommandRows get_delete_commands();
CommandRows get_expiry_commands();
CommandRows get_time_commands();
CommandRows get_hash_commands();
CommandRows get_set_commands();
CommandRows get_sorted_set_commands();
CommandRows get_sorted_set_range_commands();
CommandRows get_sorted_set_intersection_commands();
CommandRows get_list_commands();
CommandRows get_list_pop_commands();
CommandRows get_script_commands();
CommandRows get_transaction_commands();
CommandRows get_connection_commands();
CommandRows get_client_commands();
CommandRows get_info_commands();
CommandRows get_sentinel_commands();
CommandRows get_introspection_commands();

// Returns the registry of all families, in the order of the command reference.
inline const CommandRegistry& get_command_registry() {
  static const CommandRegistry registry(std::array{get_lease_commands(),
                                                   get_lease_query_commands(),
                                                   get_batch_commands(),
                                                   get_purge_commands(),
                                                   get_grace_commands(),
                                                   get_keyspace_commands(),
                                                   get_pubsub_commands(),
                                                   get_publish_commands(),
                                                   get_string_set_commands(),
                                                   get_string_commands(),
                                                   get_counter_commands(),
                                                   get_delete_commands(),
                                                   get_expiry_commands(),
                                                   get_time_commands(),
                                                   get_hash_commands(),
                                                   get_set_commands(),
                                                   get_sorted_set_commands(),
                                                   get_sorted_set_range_commands(),
                                                   get_sorted_set_intersection_commands(),
                                                   get_list_commands(),
                                                   get_list_pop_commands(),
                                                   get_script_commands(),
                                                   get_transaction_commands(),
                                                   get_connection_commands(),
                                                   get_client_commands(),
                                                   get_info_commands(),
                                                   get_sentinel_commands(),
                                                   get_introspection_commands()});
  return registry;
}

// The handler of a command that only groups subcommands.
CommandResult reject_subcommand(Call& call);

}  // namespace holdfast
