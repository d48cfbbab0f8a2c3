#include "server/script/random.hpp"

#include <cmath>
#include <random>

#include "server/script/lua_state.hpp"

namespace holdfast::script {
namespace {

// Truncates an argument, which must be in the range in which a double holds every integer.
double check_whole_number(lua_State* lua, int index) {
  const double number = std::trunc(luaL_checknumber(lua, index));
  luaL_argcheck(lua, std::abs(number) <= 0x1p53, index, "out of range");
  return number;
}

}  // namespace

double RandomGenerator::generate_fraction() {
  if (!state_) {
    thread_local std::random_device device;
    state_ = std::uniform_int_distribution<std::uint64_t>()(device);
  }
  state_ = (*state_ * 0x5deece66dU + 0xb) % (std::uint64_t{1} << 48);
  return static_cast<double>((*state_ >> 17) % INT32_MAX) / INT32_MAX;
}

int math_random(lua_State* lua) {
  const int argument_count = lua_gettop(lua);
  if (argument_count > 2) return luaL_error(lua, "wrong number of arguments");
  double number = LuaState::from(lua).random_generator().generate_fraction();
  if (argument_count > 0) {
    const double min_value = argument_count == 2 ? check_whole_number(lua, 1) : 1;
    const double max_value = check_whole_number(lua, argument_count);
    luaL_argcheck(lua, min_value <= max_value, argument_count, "interval is empty");
    number = std::floor(number * (max_value - min_value + 1)) + min_value;
  }
  lua_pushnumber(lua, number);
  return 1;
}

int math_randomseed(lua_State* lua) {
  LuaState::from(lua).random_generator().set_seed(
      static_cast<std::uint32_t>(luaL_checkinteger(lua, 1)));
  return 0;
}

}  // namespace holdfast::script
