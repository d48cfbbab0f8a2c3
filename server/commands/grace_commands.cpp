// The operator's control of the grace period.
#include <format>

#include "server/commands/command_table.hpp"

namespace holdfast {
namespace {

CommandResult handle_grace(Call& call) {
  ArgumentParser parser = call.make_parser(1);
  const bool is_valid = parser.next_option() && parser.is("end") && parser.next_option() &&
                        parser.is("force") && !parser.next_option();
  if (!is_valid) {
    return fail(
        "syntax error: ending the grace period can give a held lock to another client, so the only "
        "form is GRACE END FORCE");
  }
  if (const Duration remaining = call.store().get_remaining_grace(); remaining > Duration{}) {
    RETURN_IF_ERROR(call.executor.audit_forced_release(
        call.client, std::format("GRACE END FORCE with {} left", format_duration(remaining))));
  }
  const LogSequenceNumber required_lsn = call.store().end_grace();
  call.reply.write_ok();
  return required_lsn;
}

constexpr auto grace_rows = std::to_array<Command>({
    {.name = "grace",
     .handler = handle_grace,
     .arity = -2,
     .flags = flag::writes | flag::forces | flag::not_in_multi,
     .group = Group::lease,
     .since = "0.2.0",
     .syntax = "END FORCE",
     .summary = "Ends the grace period now. The server logs this as a forced release, because a "
                "client that still holds a forgotten lease loses it without notice.",
     .arguments = "END: The action.\n"
                  "FORCE: Confirms that no client still holds a forgotten lease.",
     .reply = "OK, also if there was no grace period.",
     .example = R"(
> GRACE END FORCE
OK)"},
});

}  // namespace

CommandRows get_grace_commands() { return grace_rows; }

}  // namespace holdfast
