#include "server/cli/option_sources.hpp"

#include <algorithm>
#include <format>
#include <set>

#include <unistd.h>

#include "protocol/text.hpp"
#include "server/base/glob.hpp"
#include "server/base/text_file.hpp"
#include "server/cli/config_line.hpp"
#include "server/cli/option_values.hpp"

namespace holdfast {
namespace {

CLI::Option& find_option(CLI::App& app, const std::string& name) {
  std::string long_name = "--" + name;
  std::ranges::transform(long_name, long_name.begin(), to_lower);
  std::ranges::replace(long_name, '_', '-');
  CLI::Option* option = app.get_option_no_throw(long_name);
  if (option == nullptr) throw std::runtime_error(std::format("unknown option {}", long_name));
  if (!option->get_configurable()) {
    throw std::runtime_error(std::format("{} is valid only on the command line", long_name));
  }
  return *option;
}

void set_if_unset(CLI::Option& option, std::vector<std::string> values) {
  if (option.count() > 0 || values.empty()) return;
  if (option.get_expected_max() == 0) {
    // CLI11 would accept any text that begins with a number as the value of a flag.
    try {
      values = {parse_boolean(values.front()) ? "true" : "false"};
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError(option.get_name(), error.what());
    }
  }
  option.add_result(values);
  option.run_callback();
}

// Rejects a line whose writer may have meant another value for `option`.
void check_unambiguous(const CLI::Option& option, const ConfigLine& line) {
  const auto reject_line = [&option](std::string_view reason) {
    throw std::runtime_error(std::format("{} {}", option.get_name(), reason));
  };
  if (option.get_delimiter() == '\0' && (line.values.size() != 1 || line.has_list_punctuation)) {
    reject_line(
        "takes one value; quote a value that contains a space or a comma, or begins with [");
  }
  const std::string type_name = option.get_type_name();
  if (line.has_adjacent_comment &&
      (type_name == "PASSWORD" || type_name == "PATH" || type_name == "NAME")) {
    reject_line("has a # in an unquoted value; quote the value, or put a space before the comment");
  }
  if (line.syntax == ConfigSyntax::ambiguous && type_name == "PASSWORD") {
    reject_line("has a value that would begin with = in redis.conf; quote the value");
  }
}

// In redis.conf, port 0 disables a listener. Everywhere else it selects a free port.
void translate_redis_port(const CLI::Option& option, ConfigLine& line) {
  if (line.syntax != ConfigSyntax::redis || option.get_type_name() != "PORT" ||
      line.values.front() != "0") {
    return;
  }
  if (option.check_lname("http-port")) {
    throw std::runtime_error(
        "http-port 0 is ambiguous; write http-port off, or http-port = 0 for a free port");
  }
  line.values = {"off"};
}

// Kubernetes defines these variables for every service whose name begins with "holdfast".
bool is_kubernetes_service_variable(std::string_view variable) {
  return std::ranges::any_of(
      std::array{"*_SERVICE_HOST=*", "*_SERVICE_PORT[_=]*", "*_PORT=tcp://*", "*_PORT=udp://*",
                 "*_PORT_[0-9]*_TCP[_=]*", "*_PORT_[0-9]*_UDP[_=]*"},
      [variable](std::string_view pattern) { return match_glob(pattern, variable); });
}

}  // namespace

void read_environment(CLI::App& app) {
  constexpr std::string_view prefix = "HOLDFAST_";
  std::set<const CLI::Option*> seen_options;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (!variable.starts_with(prefix) || variable.starts_with("HOLDFAST_TEST_")) continue;
    const std::size_t equals = variable.find('=');
    const std::string name = variable.substr(0, equals);
    const std::string value = variable.substr(equals + 1);
    if (is_kubernetes_service_variable(name + "=" +
                                       value.substr(0, name.ends_with("_PORT") ? 6 : 0))) {
      continue;
    }
    try {
      CLI::Option& option = find_option(app, name.substr(prefix.size()));
      // An empty value is probably a missing secret, so it must not mean "no password".
      if (value.empty())
        throw std::runtime_error("the value is empty; set a value or unset the variable");
      if (!seen_options.insert(&option).second) {
        throw std::runtime_error(std::format("another variable also sets {}", option.get_name()));
      }
      set_if_unset(option, {value});
    } catch (const std::runtime_error& error) {
      throw CLI::ValidationError(name, error.what());
    }
  }
}

void read_config_file(CLI::App& app, const std::string& path) {
  std::set<const CLI::Option*> seen_options;
  bool has_file_quotas = false;
  const auto read_line = [&](const std::string& line, std::size_t line_number) {
    if (line.starts_with(';')) return;
    try {
      auto setting = parse_config_line(line);
      if (!setting) throw std::runtime_error(std::string(setting.error()));
      CLI::Option& option = find_option(app, setting->name);
      if (option.check_lname("config"))
        throw std::runtime_error("a configuration file cannot include another");
      const bool is_repeated = !seen_options.insert(&option).second;
      if (option.check_lname("user-quota")) {
        // Each line adds quotas, unless another source has set the option.
        if (!is_repeated) has_file_quotas = option.count() == 0;
        if (!has_file_quotas || setting->values.empty()) return;
        return option.add_result(setting->values)->run_callback();
      }
      if (is_repeated) {
        throw std::runtime_error(std::format("{} is already set in this file", option.get_name()));
      }
      check_unambiguous(option, *setting);
      translate_redis_port(option, *setting);
      set_if_unset(option, std::move(setting->values));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(std::format("line {}: {}", line_number, error.what()));
    }
  };
  try {
    for_each_line(read_text_file(path), read_line);
  } catch (const std::runtime_error& error) {
    throw CLI::ValidationError("--config " + path, error.what());
  }
}

}  // namespace holdfast
