#pragma once

#include <string>
#include <vector>

namespace holdfast {

// Encodes a request as a RESP array of bulk strings. `arguments` begins with the command name.
std::string encode_request(const std::vector<std::string>& arguments);

}  // namespace holdfast
