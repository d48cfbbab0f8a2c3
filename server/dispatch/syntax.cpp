#include "server/dispatch/syntax.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace holdfast {
namespace {

std::string_view get_argument_type(std::string_view name) {
  constexpr std::array<std::string_view, 9> integer_names{
      "seconds", "milliseconds", "token", "count", "numkeys", "cursor", "index", "start", "end"};
  if (name == "key" || name == "pattern") return name;
  return std::ranges::contains(integer_names, name) ? "integer" : "string";
}

class SyntaxParser {
 public:
  explicit SyntaxParser(std::string_view syntax) : remaining_(syntax) {}

  std::vector<ArgumentDoc> parse_sequence() {
    std::vector<ArgumentDoc> items;
    while (!peek_symbol().empty() && peek_symbol() != "|" && peek_symbol() != "]") {
      const std::string_view symbol = take_symbol();
      if (symbol == "...") {
        is_repeated_ = true;
      } else if (symbol == "[") {
        parse_bracketed(items);
      } else if (symbol[0] >= 'a') {
        items.push_back({symbol, get_argument_type(symbol)});
      } else if (!peek_symbol().empty() && peek_symbol()[0] >= 'a' && peek_symbol() != "|") {
        const std::string_view value = take_symbol();
        items.push_back({value, get_argument_type(value), symbol});
      } else {
        items.push_back({symbol, "pure-token", symbol});
      }
    }
    return items;
  }

 private:
  static ArgumentDoc make_group(std::vector<ArgumentDoc> items, std::string_view type) {
    if (items.size() == 1) return std::move(items[0]);
    const std::string_view name = items[0].name;
    return {.name = name, .type = type, .children = std::move(items)};
  }

  void parse_bracketed(std::vector<ArgumentDoc>& items) {
    std::vector<ArgumentDoc> choices;
    do {
      choices.push_back(make_group(parse_sequence(), "block"));
    } while (take_symbol() == "|");
    ArgumentDoc inner = make_group(std::move(choices), "oneof");
    inner.multiple = std::exchange(is_repeated_, false);

    // "key [key ...]" is one required argument that may repeat.
    const std::size_t width = std::max<std::size_t>(inner.children.size(), 1);
    inner.optional =
        !inner.multiple || items.size() < width || items[items.size() - width].name != inner.name;
    if (!inner.optional) items.resize(items.size() - width);
    items.push_back(std::move(inner));
  }

  std::string_view peek_symbol() {
    remaining_.remove_prefix(std::min(remaining_.find_first_not_of(' '), remaining_.size()));
    return remaining_.substr(0, std::max<std::size_t>(remaining_.find_first_of(" []"), 1));
  }
  std::string_view take_symbol() {
    const std::string_view symbol = peek_symbol();
    remaining_.remove_prefix(symbol.size());
    return symbol;
  }

  std::string_view remaining_;
  bool is_repeated_ = false;
};

}  // namespace

std::vector<ArgumentDoc> parse_syntax(std::string_view syntax) {
  return SyntaxParser(syntax).parse_sequence();
}

}  // namespace holdfast
