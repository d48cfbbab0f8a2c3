#pragma once

#include <memory>

#include "server/dispatch/script_engine.hpp"

namespace holdfast {

// Each thread's Lua state is created lazily, when the thread runs its first script.
std::unique_ptr<ScriptEngine> make_script_engine(std::size_t thread_count);

}  // namespace holdfast
