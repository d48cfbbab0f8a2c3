#include "server/base/invariant.hpp"

#include <cstdlib>
#include <string>

#include "server/base/limits.hpp"
#include "server/base/logging.hpp"

namespace holdfast {

// Never inlined: logging inside a flattened handler makes the link take many minutes.
[[gnu::noinline]] void abort_on_broken_invariant(const char* description) {
  logging::write_line(logging::Level::critical, std::string("broken invariant: ") + description);
  logging::flush(limits::fatal_log_stall_timeout);
  std::abort();
}

}  // namespace holdfast
