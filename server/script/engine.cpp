// Resolves a script to a function in the calling thread's sandbox, compiling it on first use.
#include "server/script/engine.hpp"

#include <xxhash.h>

#include "server/script/sandbox.hpp"
#include "server/script/script_cache.hpp"
#include "server/script/watchdog.hpp"

namespace holdfast::script {
namespace {

// One thread's sandbox and compiled scripts.
class Interpreter {
 public:
  struct CompiledScript {
    Sandbox::Function function;
    std::string source;
    std::uint64_t cache_generation = 0;  // when the script was last found in ScriptCache
  };

  void reset_budget() {
    Watchdog::reset_budget();
    redis_api_.reset_budget();
  }

  CompiledScript* find(const Digest& digest) {
    const auto found = compiled_.find(digest);
    return found != compiled_.end() ? &found->second : nullptr;
  }

  // Compiles `source` on first use. Looking it up is several times faster than computing its
  // digest.
  Result<CompiledScript*> compile(const Call& call, std::string_view source) {
    if (source.size() > limits::max_script_source_bytes) {
      return refuse("script is too long: {} bytes, and the limit is {}", source.size(),
                    limits::max_script_source_bytes);
    }
    if (const auto found = by_source_.find(source); found != by_source_.end()) return found->second;
    if (!sandbox_) {
      const std::size_t memory_bytes = call.server().settings.budget.script_memory_bytes;
      sandbox_.emplace(redis_api_, memory_bytes);
      max_source_bytes_ = std::min(limits::max_cached_script_bytes, memory_bytes / 2);
    }
    const Digest digest = Digest::compute(source);
    Result<Sandbox::Function> function = sandbox_->compile(call, digest, source);
    RETURN_IF_ERROR(function);
    CompiledScript& compiled =
        compiled_.try_emplace(digest, *function, std::string(source)).first->second;
    by_source_.emplace(compiled.source, &compiled);
    source_bytes_ += source.size();
    return &compiled;
  }

  Status run(const Call& call, const CompiledScript& compiled) {
    return sandbox_->run(call, compiled.function);
  }

  // Compiled scripts are evicted only by discarding the whole sandbox.
  void end_request() {
    const bool is_full =
        compiled_.size() > limits::max_cached_scripts || source_bytes_ > max_source_bytes_;
    if (!sandbox_ || (!is_full && !sandbox_->needs_replacement())) return;
    by_source_.clear();
    compiled_.clear();
    source_bytes_ = 0;
    sandbox_.reset();
  }

 private:
  struct SourceHash {
    std::size_t operator()(std::string_view source) const {
      return XXH3_64bits(source.data(), source.size());
    }
  };

  RedisApi redis_api_;
  std::optional<Sandbox> sandbox_;
  std::unordered_map<Digest, CompiledScript, Digest::Hash> compiled_;
  std::unordered_map<std::string_view, CompiledScript*, SourceHash> by_source_;
  std::size_t source_bytes_ = 0;
  std::size_t max_source_bytes_ = 0;
};

class Engine final : public ScriptEngine {
 public:
  explicit Engine(std::size_t thread_count) : threads_(thread_count) {}

  Status run_source(const Call& call, std::string_view source) override {
    return with_interpreter(call, [&](Interpreter& interpreter) {
      return compile_and_cache(call, interpreter, source, ScriptCache::Origin::eval)
          .and_then(
              [&](const CompiledScript* compiled) { return interpreter.run(call, *compiled); });
    });
  }

  Status run_digest(const Call& call, std::string_view digest_text) override {
    return with_interpreter(call, [&](Interpreter& interpreter) -> Status {
      const std::optional<Digest> digest = Digest::parse(digest_text);
      if (!digest) return make_no_script_error();
      const std::uint64_t generation = cache_.generation();
      Result<CompiledScript*> compiled = interpreter.find(*digest);
      if (*compiled == nullptr || (*compiled)->cache_generation != generation) {
        const std::optional<std::string> source = cache_.find(*digest);
        if (!source) return make_no_script_error();
        compiled = interpreter.compile(call, *source);
        RETURN_IF_ERROR(compiled);
        (*compiled)->cache_generation = generation;
      }
      return interpreter.run(call, **compiled);
    });
  }

  Status load(const Call& call, std::string_view source) override {
    return with_interpreter(call, [&](Interpreter& interpreter) -> Status {
      Result<CompiledScript*> compiled =
          compile_and_cache(call, interpreter, source, ScriptCache::Origin::load);
      RETURN_IF_ERROR(compiled);
      call.reply.write_bulk_string((*compiled)->function.digest.text());
      return {};
    });
  }

  void reset_budget(std::size_t thread_index) override {
    threads_[thread_index].interpreter.reset_budget();
  }

  bool has_script(std::string_view digest_text) const override {
    const std::optional<Digest> digest = Digest::parse(digest_text);
    return digest && cache_.contains(*digest);
  }

  void flush() override { cache_.clear(); }

 private:
  using CompiledScript = Interpreter::CompiledScript;
  struct alignas(64) ThreadState {
    Interpreter interpreter;
  };

  static Failure make_no_script_error() {
    return fail(ErrorPrefix::noscript, "No matching script. Please use EVAL.");
  }

  template <typename Operation>
  Status with_interpreter(const Call& call, Operation operation) {
    Interpreter& interpreter = threads_[call.thread_index()].interpreter;
    // An EXEC holds its shard locks across all of its scripts, so they share one budget.
    if (call.origin == CallOrigin::client) interpreter.reset_budget();
    Status status;
    try {
      status = operation(interpreter);
    } catch (const std::runtime_error& error) {
      // The CPU timer, a Lua state or SHA-1 is unavailable. The script has not started.
      status = refuse("{}", error.what());
    }
    interpreter.end_request();
    return status;
  }

  // Compiles `source` and ensures that it is in `cache_`.
  Result<CompiledScript*> compile_and_cache(const Call& call, Interpreter& interpreter,
                                            std::string_view source, ScriptCache::Origin origin) {
    const std::uint64_t generation = cache_.generation();
    Result<CompiledScript*> compiled = interpreter.compile(call, source);
    if (compiled &&
        ((*compiled)->cache_generation != generation || origin == ScriptCache::Origin::load)) {
      cache_.add((*compiled)->function.digest, source, origin);
      (*compiled)->cache_generation = generation;
    }
    return compiled;
  }

  ScriptCache cache_;
  std::vector<ThreadState> threads_;
};

}  // namespace
}  // namespace holdfast::script

namespace holdfast {

std::unique_ptr<ScriptEngine> make_script_engine(std::size_t thread_count) {
  return std::make_unique<script::Engine>(thread_count);
}

}  // namespace holdfast
