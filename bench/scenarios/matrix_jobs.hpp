#pragma once

#include "bench/lock_commands.hpp"

namespace holdfast::bench {

// How a job's commands are sent. A job that supports one mode also supports all earlier modes.
enum class ExecutionMode : uint8_t { direct, multi, script };

// A row of the matrix: commands that together leave the keyspace unchanged, and their closest Redis
// equivalent.
struct MatrixJob {
  Steps holdfast_steps;
  Steps redis_steps;  // If empty, Redis runs `holdfast_steps`.
  ExecutionMode max_mode = ExecutionMode::script;
  std::string note;
  bool is_slow = false;  // Too slow to be pipelined.

  std::string format_name() const;
  // `command` is a name as COMMAND lists it, or the part of that name before the subcommand.
  bool uses_command(std::string_view command) const;
};

// The key patterns and the script digest that the jobs refer to.
struct MatrixKeys {
  MatrixKeys(size_t key_bytes, Server& holdfast, Server& redis);

  Step make_persistent_lock() const;

  std::string persistent_key;  // Held for the whole run.
  std::string transient_key;   // Not held before or after a pass.
  std::string object_key_prefix;
  std::string digest;
};

std::vector<MatrixJob> make_matrix_jobs(const MatrixKeys& keys);

// Converts a name as COMMAND lists it, such as "client|id", to the form "CLIENT ID".
std::string normalize_command_name(std::string_view listed_name);

}  // namespace holdfast::bench
