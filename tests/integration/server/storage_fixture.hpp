#pragma once

#include <algorithm>
#include <fstream>
#include <map>

#include <gmock/gmock.h>

#include "server/journal/journal_reader.hpp"
#include "tests/support/server_process.hpp"

namespace holdfast::test {

// A server process, with access to its files and injection of disk faults.
struct ServerStorageTest : testing::Test {
  using Path = std::filesystem::path;

  static StringList make_fault_environment(const std::string& setting) {
    return {"LD_PRELOAD=" HOLDFAST_BUILD_DIR "/libholdfast-faults.so",
            "ASAN_OPTIONS=verify_asan_link_order=0", "HOLDFAST_TEST_" + setting};
  }
  static void expect_substring(const std::string& text, const std::string& fragment) {
    EXPECT_THAT(text, testing::HasSubstr(fragment));
  }

  Reply call(std::string_view line) const { return server.connect()("{}", line); }
  void expect_log(const std::string& fragment) {
    expect_substring(server.process().read_output(), fragment);
  }
  Path get_journal_path() const { return server.directory() / format_segment_name(1); }

  void overwrite_journal(std::streamoff offset, std::string_view bytes) const {
    std::fstream(get_journal_path()).seekp(offset) << bytes;
  }

  Path find_witness_file(std::string_view extension) const {
    for (const auto& entry : std::filesystem::directory_iterator(server.crash_marker_directory())) {
      if (entry.path().extension() == extension) return entry.path();
    }
    throw std::runtime_error("no file has the extension " + std::string(extension));
  }

  // By default, reads the store and the crash marker's directory.
  std::map<Path, std::string> read_all_files(std::vector<Path> directories = {}) const {
    if (directories.empty()) directories = {server.directory(), server.crash_marker_directory()};
    std::map<Path, std::string> files;
    for (const Path& directory : directories) {
      for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
        files[entry] = entry.is_regular_file() ? read_file(entry) : "";
      }
    }
    return files;
  }

  // Expects no change to read_all_files(directories), and returns the one line of output.
  std::string expect_startup_failure(const StringList& command,
                                     const StringList& expected_fragments,
                                     const std::vector<Path>& directories = {}) const {
    const auto files_before = read_all_files(directories);
    Process process(command);
    EXPECT_EQ(process.wait(), 1);
    EXPECT_EQ(std::ranges::count(process.read_output(), '\n'), 1) << process.read_output();
    for (const std::string& fragment : expected_fragments) {
      expect_substring(process.read_output(), fragment);
    }
    EXPECT_EQ(read_all_files(directories), files_before);
    return process.read_output();
  }

  TemporaryDirectory temporary_directory;  // outlives the server, whose store may be in it
  ServerProcess server;
};

}  // namespace holdfast::test
