#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>
#include <string_view>

namespace holdfast {

// A large Buffer could not grow, and is unchanged. Unlike other failed allocations, this one leaves
// no data structure inconsistent, so it affects only the request or the connection that caused it.
struct BufferAllocationError : std::bad_alloc {
  const char* what() const noexcept override {
    return "the system has refused memory for a buffer";
  }
};

// A contiguous byte queue. Only reserve(), append() and shrink() invalidate pointers into it.
class Buffer {
 public:
  std::size_t size() const { return end_ - begin_; }
  bool empty() const { return end_ == begin_; }
  std::size_t capacity() const { return capacity_; }
  std::span<char> bytes() { return {memory_.get() + begin_, size()}; }
  std::string_view view() const { return {memory_.get() + begin_, size()}; }

  // Returns all free space after the contents, at least `count` bytes. commit() then appends the
  // bytes that were written there.
  std::span<char> reserve(std::size_t count) {
    if (capacity_ - end_ < count) grow(count);
    return {memory_.get() + end_, capacity_ - end_};
  }
  void commit(std::size_t count) { end_ += count; }
  void append(std::string_view text) {
    commit(text.copy(reserve(text.size()).data(), text.size()));
  }

  void consume(std::size_t count) { begin_ += count; }
  // Keeps only the first `new_size` bytes.
  void truncate(std::size_t new_size) { end_ = begin_ + new_size; }

  // Releases capacity above `max_capacity` once the contents use at most half of `max_capacity`.
  void shrink(std::size_t max_capacity) {
    if (capacity_ > max_capacity && size() <= max_capacity / 2) reallocate(size());
    if (empty()) begin_ = end_ = 0;
  }

 private:
  struct Deleter {
    void operator()(char* memory) const { std::free(memory); }
  };

  void grow(std::size_t count);
  void reallocate(std::size_t new_capacity);

  std::unique_ptr<char, Deleter> memory_;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace holdfast
