#pragma once

#include <string>

#include "server/store/store.hpp"

namespace holdfast {

// Logs how the store in `directory` was initialized, and the reason for any grace period.
void log_startup(const StartReport& report, const std::string& directory);

}  // namespace holdfast
