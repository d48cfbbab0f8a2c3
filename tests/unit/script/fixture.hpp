#pragma once

#include "tests/unit/commands/fixture.hpp"

namespace holdfast::test {

struct ScriptTest : CommandTest {
  Reply eval(const std::string& script, const StringList& keys = {},
             const StringList& arguments = {}) {
    StringList request{"EVAL", script, std::to_string(keys.size())};
    request.insert(request.end(), keys.begin(), keys.end());
    request.insert(request.end(), arguments.begin(), arguments.end());
    return client_a.call(request);
  }
  std::string load(const std::string& script) {
    return client_a.call({"SCRIPT", "LOAD", script}).text;
  }
};

}  // namespace holdfast::test
