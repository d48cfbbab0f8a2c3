#pragma once

#include <chrono>
#include <filesystem>
#include <format>
#include <print>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <sys/types.h>

#include "server/base/text.hpp"
#include "tests/support/process.hpp"

namespace holdfast::bench {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using test::find_unused_port;
using test::Process;
using test::read_file;
using test::StringList;
using test::TemporaryDirectory;

// A scenario fails if a server does not start or reply within this timeout.
constexpr std::chrono::seconds reply_timeout = 30s;

template <class... Args>
[[noreturn]] void throw_error(std::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(std::format(format, std::forward<Args>(args)...));
}

// After SIGINT or SIGTERM, `throw_if_interrupted` throws, so that stack unwinding stops the servers
// and removes their directories.
void install_signal_handlers();
void throw_if_interrupted();

void raise_descriptor_limit();
const std::vector<int>& get_allowed_cpus();  // The affinity mask before any pinning.
constexpr int all_cpus = -1;
std::vector<int> select_cpus(int cpu);  // `cpu` alone, or every allowed CPU for `all_cpus`.
void pin_to_cpu(int cpu);

Seconds get_process_cpu_time(pid_t pid);  // User and system time of all threads.
double get_process_resident_bytes(pid_t pid);
double get_process_descriptor_count(pid_t pid);
double get_process_written_bytes(pid_t pid);  // Counts writes to files only.
double get_directory_size_bytes(const fs::path& directory);

StringList split(std::string_view text, std::string_view separator);
double parse_number_after(std::string_view text, std::string_view label);
std::vector<fs::path> find_on_path(std::string_view program);

// Runs a program to completion and returns its standard output and standard error.
std::string run_and_capture_output(const StringList& arguments, int cpu);

}  // namespace holdfast::bench
