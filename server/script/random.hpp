#pragma once

#include <cstdint>
#include <optional>

#include "server/script/lua.hpp"

namespace holdfast::script {

// POSIX's rand48 generator, which Redis uses, so a seed gives the same sequence as in Redis.
//
// Without a seed it starts from the system's entropy. A constant would give all callers of a script
// that generates an owner the same one, and a state kept between calls would let one script control
// the values of the next.
class RandomGenerator {
 public:
  void set_seed(std::uint32_t seed) { state_ = std::uint64_t{seed} << 16 | 0x330e; }
  void reset() { state_.reset(); }
  // Returns a number in [0, 1).
  double generate_fraction();

 private:
  std::optional<std::uint64_t> state_;
};

int math_random(lua_State* lua);
int math_randomseed(lua_State* lua);

}  // namespace holdfast::script
