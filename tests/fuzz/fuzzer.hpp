#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace holdfast::test {

// A fuzzer's initial inputs.
struct SeedCorpus {
  std::vector<std::string> seeds;       // complete inputs
  std::vector<std::string> dictionary;  // fragments for mutations to insert
};

// Each fuzzer defines these two functions.
SeedCorpus make_seed_corpus();
void run_fuzz_input(std::string_view input);

// Aborts if `condition` is false, which makes libFuzzer save the input.
void require(bool condition, std::string_view property, std::string_view details = {});

// Consumes `input` through the next `delimiter`, and returns the text before the delimiter.
std::string_view consume_until(std::string_view& input, std::string_view delimiter);
// Returns 0 if `input` is empty.
unsigned char consume_byte(std::string_view& input);

}  // namespace holdfast::test
