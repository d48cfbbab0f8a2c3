#include "protocol/buffer.hpp"

#include <algorithm>
#include <bit>

namespace holdfast {

[[gnu::noinline]] void Buffer::grow(std::size_t count) {
  const std::size_t used_size = size();
  // Compacting only when the consumed prefix is at least as large as the contents keeps the
  // amortized cost per byte constant.
  if (used_size + count <= capacity_ && begin_ >= used_size) {
    view().copy(memory_.get(), used_size);
    begin_ = 0;
    end_ = used_size;
    return;
  }
  reallocate(
      std::bit_ceil(std::max({used_size + count, used_size + used_size / 2, std::size_t{64}})));
}

void Buffer::reallocate(std::size_t new_capacity) {
  // The handler of operator new has little memory to give, which a large buffer must not use up.
  constexpr std::size_t max_handled_capacity = std::size_t{256} * 1024;
  const auto allocate = [new_capacity] {
    return static_cast<char*>(std::malloc(std::max<std::size_t>(new_capacity, 1)));
  };
  std::unique_ptr<char, Deleter> memory(allocate());
  for (; memory == nullptr; memory.reset(allocate())) {
    const std::new_handler handler = std::get_new_handler();
    if (new_capacity > max_handled_capacity || handler == nullptr) throw BufferAllocationError();
    handler();
  }
  view().copy(memory.get(), size());
  end_ = size();
  begin_ = 0;
  memory_ = std::move(memory);
  capacity_ = new_capacity;
}

}  // namespace holdfast
