#include "server/script/lua_state.hpp"

#include <fstream>

#include "tests/unit/script/fixture.hpp"

namespace holdfast::script {
namespace {

TEST(LuaState, ErrorRunsDestructors) {
  const LuaState state;
  auto resource = std::make_shared<int>();
  const lua_CFunction raise_error = [](lua_State* lua) {
    const auto copy = *static_cast<std::shared_ptr<int>*>(lua_touserdata(lua, 1));
    return luaL_error(lua, "use count %d", static_cast<int>(copy.use_count()));
  };
  ASSERT_EQ(lua_cpcall(state.get(), raise_error, &resource), LUA_ERRRUN);
  EXPECT_EQ(check_string(state.get(), -1), "use count 2");
  EXPECT_EQ(resource.use_count(), 1);
}

}  // namespace
}  // namespace holdfast::script

namespace holdfast::test {
namespace {

// The JIT compiler would map executable memory that no file backs.
TEST_F(ScriptTest, HotLoopIsNotCompiledToMachineCode) {
  EXPECT_EQ(eval("local n = 0 for i = 1, 1e5 do n = n + 1 end return n"), 100'000);
  std::ifstream mappings("/proc/self/maps");
  int executable_count = 0;
  for (std::string line; std::getline(mappings, line);) {
    if (!line.contains("xp ")) continue;
    ++executable_count;
    EXPECT_TRUE(line.contains('/') || line.contains('[')) << line;
  }
  EXPECT_GT(executable_count, 0);
}

}  // namespace
}  // namespace holdfast::test
