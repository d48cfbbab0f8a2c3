#pragma once

#include <chrono>
#include <random>

#include "tests/differential/request_templates.hpp"

namespace holdfast::test {

// Generates random valid and invalid requests over a small set of keys and values.
class RequestGenerator {
 public:
  // Every expiry is a distinct multiple of this step after `start_time`, and half of it exceeds the
  // test timeout. The results of TTL and of the GT and LT options therefore do not depend on
  // elapsed time.
  static constexpr std::int64_t ttl_step_seconds = 400;

  RequestGenerator(unsigned seed, const std::vector<RequestTemplate>& templates,
                   std::chrono::sys_seconds start_time);

  std::size_t pick_index(std::size_t count) { return random_() % count; }
  std::string pick_one(const StringList& choices) { return choices[pick_index(choices.size())]; }

  // `text` has the syntax of RequestTemplate::text.
  StringList expand_template(std::string_view text);
  StringList generate_command();
  // Generates a script that runs several commands and evaluates expressions on their replies.
  StringList generate_script();
  StringList generate_pattern_script();

 private:
  std::string generate_string(const StringList& fragments, std::size_t max_count);
  std::string generate_expiry(std::string_view name);
  std::string generate_argument(std::string_view term);

  std::mt19937 random_;
  std::vector<std::string_view> weighted_templates_;
  std::chrono::sys_seconds start_time_;
  std::int64_t expiry_count_ = 0;
};

// Whether the order of the elements in the reply to `command` is unspecified.
bool has_unordered_reply(std::string_view command);

}  // namespace holdfast::test
