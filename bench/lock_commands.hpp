#pragma once

#include <string>

#include "bench/load_generator.hpp"

namespace holdfast::bench {

// A key is 16 bytes and an owner is 36 bytes.
constexpr const char* key_pattern = "lock:doc########";
constexpr const char* owner_pattern = "########-5e1f-4c7a-9b3d-6f2a8c0e4d17";
constexpr const char* short_ttl_ms = "30000";

// The commands that acquire, renew and release a lease on one server.
struct LockCommands {
  Step lock;
  Step renew;
  Step unlock;

  Steps make_cycle() const { return {lock, renew, unlock}; }
};

struct LeaseParameters {
  std::string ttl_ms = short_ttl_ms;
  std::string key = key_pattern;
};

LockCommands make_native_commands(const LeaseParameters& parameters = {});
LockCommands make_conditional_commands(
    const LeaseParameters& parameters = {});  // SET NX, SET IFEQ, DELEX IFEQ
LockCommands make_scripted_commands(Server& server, const LeaseParameters& parameters = {});

// Returns Holdfast's native commands or, on a peer, the fastest commands that it supports. It runs
// them once, so that one-time costs such as Holdfast's first sync are not measured.
LockCommands select_fastest_commands(Server& server, const LeaseParameters& parameters = {});

inline Step make_blocking(const Step& lock) { return append_arguments(lock, {"BLOCK", "0"}); }
void wait_for_waiter_count(Server& server, const std::string& key, size_t waiter_count);

std::string format_command_names(const LockCommands& commands);
std::string load_script(Server& server, const std::string& source);  // Returns the SHA-1 digest.
void run_steps(Server& server, const Steps& steps, size_t id = 0);

}  // namespace holdfast::bench
