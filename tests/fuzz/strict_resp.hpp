#pragma once

#include <string_view>

namespace holdfast::test {

// Returns whether `bytes` consists only of complete RESP2 or RESP3 replies in canonical form. It
// deliberately shares no code with protocol/, whose output it checks.
bool is_strict_resp(std::string_view bytes);

}  // namespace holdfast::test
