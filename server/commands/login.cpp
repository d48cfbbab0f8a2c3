#include "server/commands/login.hpp"

#include "server/dispatch/admission.hpp"

namespace holdfast {

CommandResult log_in(const Call& call, std::string_view user_name, std::string_view password,
                     std::move_only_function<void(const Context&)> write_reply) {
  // EXEC cannot be delayed, so one transaction could otherwise check any number of passwords.
  if (call.is_nested()) return fail("authentication is not allowed inside a transaction");

  LoginAttempt attempt{std::string(user_name), hash_password(password), call.client.address};
  const Instant now = call.transaction().now();
  if (UserRegistry::UserPtr user = call.server().authenticator.begin_login(attempt, now)) {
    RETURN_IF_ERROR(admit_user(call.server(), call.client, std::move(user), attempt.password));
    write_reply(call);
    return {};
  }

  call.client.resume_time = now + limits::login_delay;
  call.client.continuation =
      [attempt = std::move(attempt), write_reply = std::move(write_reply),
       command_index = call.command.index](const Context& context) mutable -> Result<SliceOutcome> {
    ClientState& client = context.client;
    UserRegistry::UserPtr user =
        context.server().authenticator.finish_login(attempt, context.transaction().now());
    if (user == nullptr) {
      context.executor.counters().commands[command_index].failed.add();
      client.has_quit = ++client.login_failure_count >= limits::max_login_failures;
      return fail(ErrorPrefix::wrongpass, "invalid username-password pair or user is disabled.");
    }
    RETURN_IF_ERROR(admit_user(context.server(), client, std::move(user), attempt.password));
    write_reply(context);
    return SliceOutcome{.has_replied = true};
  };
  return {};
}

}  // namespace holdfast
