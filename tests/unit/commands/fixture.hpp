#pragma once

#include <gtest/gtest.h>

#include "tests/support/test_server.hpp"

namespace holdfast::test {

using namespace std::chrono_literals;

// An in-memory server with two client connections.
struct CommandTest : testing::Test {
  TestServer server;
  TestClient& client_a = server.connect();
  TestClient& client_b = server.connect();
};

}  // namespace holdfast::test
