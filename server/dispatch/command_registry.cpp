#include "server/dispatch/command_registry.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "server/base/invariant.hpp"

namespace holdfast {

CommandRegistry::CommandRegistry(std::span<const std::span<const Command>> families)
    : commands_(std::from_range, families | std::views::join),
      // A load factor below 1/4 resolves nearly every lookup with one probe.
      slots_(std::bit_ceil(4 * commands_.size() + 1)),
      slot_mask_(slots_.size() - 1) {
  for (std::size_t index = 0; index < commands_.size(); ++index) {
    Command& command = commands_[index];
    command.index = index;
    if (command.is_subcommand()) continue;
    const std::span<const Command> rest = commands().subspan(index + 1);
    command.subcommands = {rest.begin(), std::ranges::find_if_not(rest, &Command::is_subcommand)};

    const Slot& slot = find_slot(command.name);
    check_invariant(slot.command == nullptr, "command names are unique");
    slots_[static_cast<std::size_t>(&slot - slots_.data())] = {Keyword(command.name), &command,
                                                               !command.subcommands.empty()};
  }
}

const Command* CommandRegistry::find_by_name(std::string_view name) const {
  const std::size_t separator = name.find('|');
  const std::array parts{name.substr(0, separator), name.substr(separator + 1)};
  const Command* command = find(std::span(parts).first(separator == name.npos ? 1 : 2));
  return command != nullptr && command->name.size() == name.size() ? command : nullptr;
}

const Command* CommandRegistry::find_subcommand(const Command& parent, std::string_view name) {
  for (const Command& subcommand : parent.subcommands) {
    if (is_keyword(name, subcommand.name.substr(parent.name.size() + 1))) return &subcommand;
  }
  return &parent;
}

}  // namespace holdfast
