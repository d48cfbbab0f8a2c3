#pragma once

#include <string_view>

#include "server/dispatch/error.hpp"

namespace holdfast {

struct Call;

// The interface from the commands to the layer that runs Lua. Thread-safe.
class ScriptEngine {
 public:
  virtual ~ScriptEngine() = default;

  // These three write the reply on success. The first two must be called within
  // run_atomically(), and run the script read-only unless the command has flag::writes.
  virtual Status run_source(const Call& call, std::string_view source) = 0;
  virtual Status run_digest(const Call& call, std::string_view digest) = 0;
  virtual Status load(const Call& call, std::string_view source) = 0;

  // Resets the calling worker's time and command budgets. A script that a client sends directly
  // does this itself. EXEC does it once, so that its scripts share one budget.
  virtual void reset_budget(std::size_t thread_index) = 0;

  virtual bool has_script(std::string_view digest) const = 0;
  virtual void flush() = 0;
};

}  // namespace holdfast
