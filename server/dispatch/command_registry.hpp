#pragma once

#include <span>
#include <vector>

#include "server/base/keyword.hpp"
#include "server/dispatch/command.hpp"

namespace holdfast {

// All commands, with a hash table of their names. It is immutable, so any thread may use it.
class CommandRegistry {
 public:
  // In each of `families`, a command's subcommands directly follow it.
  explicit CommandRegistry(std::span<const std::span<const Command>> families);
  CommandRegistry(const CommandRegistry&) = delete;
  CommandRegistry& operator=(const CommandRegistry&) = delete;
  ~CommandRegistry() = default;

  // Includes the subcommands. Command::index is the index into this span.
  std::span<const Command> commands() const { return commands_; }

  // Returns the request's subcommand if that is known, else its command, else nullptr.
  const Command* find(Arguments arguments) const {
    const Slot& slot = find_slot(arguments[0]);
    if (slot.has_subcommands && arguments.size() > 1) [[unlikely]] {
      return find_subcommand(*slot.command, arguments[1]);
    }
    return slot.command;
  }
  // `name` is "get" or "client|id", in either case. Returns nullptr if it is unknown.
  const Command* find_by_name(std::string_view name) const;

 private:
  struct Slot {
    Keyword name;
    const Command* command = nullptr;
    bool has_subcommands = false;
  };

  // Returns the slot of `name`, or the empty slot where it would be inserted.
  const Slot& find_slot(std::string_view name) const {
    const std::uint64_t packed = pack_keyword(name);
    for (std::size_t index = packed * 0x9e3779b97f4a7c15U >> 40;; ++index) {
      const Slot& slot = slots_[index & slot_mask_];
      if (slot.name.matches(name, packed) || slot.command == nullptr) return slot;
    }
  }
  // Returns `parent` if it has no subcommand `name`.
  static const Command* find_subcommand(const Command& parent, std::string_view name);

  std::vector<Command> commands_;
  std::vector<Slot> slots_;
  std::size_t slot_mask_;
};

}  // namespace holdfast
