#pragma once

namespace holdfast {

[[noreturn, gnu::cold]] void abort_on_broken_invariant(const char* description);

// Aborts if `condition` is false, in release builds too: a server with inconsistent state could
// grant one lock twice.
inline void check_invariant(bool condition, const char* description) {
  if (!condition) abort_on_broken_invariant(description);
}

}  // namespace holdfast
