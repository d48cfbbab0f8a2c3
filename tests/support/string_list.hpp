#pragma once

#include <string>
#include <vector>

namespace holdfast::test {

using StringList = std::vector<std::string>;

}  // namespace holdfast::test
