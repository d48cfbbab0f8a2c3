#pragma once

#include <optional>
#include <string>
#include <string_view>

// Base64 with the standard alphabet and padding (RFC 4648, section 4).
namespace holdfast {

std::string encode_base64(std::string_view bytes);

// Returns std::nullopt if `text` is not valid base64.
std::optional<std::string> decode_base64(std::string_view text);

}  // namespace holdfast
