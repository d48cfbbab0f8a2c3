#pragma once

#include <filesystem>

#include "server/persistence/machine.hpp"

namespace holdfast {

// Keeps records in `tmpfs_directory` and in the user's state directory. The latter is left out if
// it is not writable, or is inside `data_directory` and would be lost with it.
std::unique_ptr<Machine> open_machine(const std::filesystem::path& tmpfs_directory,
                                      const std::filesystem::path& data_directory);

std::unique_ptr<RecordDirectory> open_record_directory(const std::filesystem::path& directory);

// Whether `directory`, or its nearest existing parent, is on tmpfs or on an overlay filesystem.
bool is_on_ephemeral_filesystem(const std::filesystem::path& directory);

}  // namespace holdfast
