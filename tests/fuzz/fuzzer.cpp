// libFuzzer's entry points. The seeds and the dictionary are regenerated at every start, in the
// directory that run.sh passes to libFuzzer, so they always match the command table and the journal
// format.
#include "tests/fuzz/fuzzer.hpp"

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <print>

#include "server/base/escape.hpp"
#include "server/base/logging.hpp"

namespace holdfast::test {
namespace {

// Quotes `bytes` in the syntax of a libFuzzer dictionary.
std::string quote_bytes(std::string_view bytes) {
  return '"' + escape_bytes(bytes, {.reserved_sequences = {"\"", "\\"}}) + '"';
}

void write_seed_corpus(const SeedCorpus& corpus, const std::filesystem::path& directory) {
  std::filesystem::remove_all(directory / "seeds");
  std::filesystem::create_directories(directory / "seeds");
  for (std::size_t i = 0; i < corpus.seeds.size(); ++i) {
    std::ofstream(directory / "seeds" / std::to_string(i)) << corpus.seeds[i];
  }
  std::ofstream dictionary(directory / "dictionary");
  for (const std::string& entry : corpus.dictionary) dictionary << quote_bytes(entry) << '\n';
}

}  // namespace

void require(bool condition, std::string_view property, std::string_view details) {
  if (condition) return;
  std::print(stderr, "property violated: {}\n{}\n", property, quote_bytes(details.substr(0, 2000)));
  std::abort();
}

std::string_view consume_until(std::string_view& input, std::string_view delimiter) {
  const std::string_view text = input.substr(0, input.find(delimiter));
  input.remove_prefix(std::min(text.size() + delimiter.size(), input.size()));
  return text;
}

unsigned char consume_byte(std::string_view& input) {
  if (input.empty()) return 0;
  const auto byte = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  return byte;
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** arguments) {
  holdfast::logging::disable();
  const std::filesystem::path program = **arguments;
  write_seed_corpus(make_seed_corpus(), HOLDFAST_BUILD_DIR "/fuzz" / program.filename());
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  run_fuzz_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace holdfast::test
