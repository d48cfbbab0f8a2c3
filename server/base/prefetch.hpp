#pragma once

namespace holdfast {

// GCC eliminates calls to a function whose only effect is a prefetch. The empty asm prevents that.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

}  // namespace holdfast
