#include "server/dispatch/command.hpp"

#include "protocol/text.hpp"
#include "server/base/text.hpp"

namespace holdfast {
namespace {

// Returns the keys that follow the key count at `count_index`.
Arguments find_counted_keys(Arguments arguments, std::size_t count_index) {
  if (count_index >= arguments.size()) return {};
  const Arguments rest = arguments.subspan(count_index + 1);
  const std::int64_t count = parse_integer(arguments[count_index]).value_or(-1);
  return count < 0 || count > std::ssize(rest) ? Arguments{}
                                               : rest.first(static_cast<std::size_t>(count));
}

KeyRange make_key_range(std::size_t key_count, const KeyLocator& locator) {
  return KeyRange(std::views::iota(0UZ, key_count), locator);
}

}  // namespace

KeyRange find_keys(const Command& command, Arguments arguments) {
  Arguments keys;
  switch (command.keys) {
    case KeySpec::none:
      break;
    case KeySpec::first:
      keys = arguments.subspan(1, 1);
      break;
    case KeySpec::all:
      keys = arguments.subspan(1);
      break;
    case KeySpec::pairs:
      return make_key_range((arguments.size() - 1) / 2, {arguments.subspan(1), 2});
    case KeySpec::counted:
      keys = find_counted_keys(arguments, 2);
      break;
    case KeySpec::all_but_last:
      keys = arguments.subspan(1, arguments.size() - 2);
      break;
    case KeySpec::leading_count:
      keys = find_counted_keys(arguments, 1);
      break;
    case KeySpec::first_and_counted:
      return make_key_range(1 + find_counted_keys(arguments, 2).size(),
                            {.arguments = arguments.subspan(1), .gap_after_first = 1});
    case KeySpec::labelled:
      for (std::size_t index = 2; index < arguments.size(); index += 2) {
        if (!is_keyword(arguments[index], "keys")) continue;
        keys = find_counted_keys(arguments, index + 1);
        break;
      }
  }
  return make_key_range(keys.size(), {keys});
}

}  // namespace holdfast
