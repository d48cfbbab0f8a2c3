#include "bench/isolation/datasets.hpp"

namespace holdfast::bench::isolation {

StringList append_keys(StringList command, const KeyRange& keys) {
  command.reserve(command.size() + 2 + keys.count);
  command.emplace_back("KEYS");
  command.push_back(std::to_string(keys.count));
  for (size_t index = 0; index < keys.count; ++index) {
    command.push_back(keys.prefix + std::to_string(keys.first_index + index));
  }
  return command;
}

StringList make_mlock(const KeyRange& keys, const std::string& owner, const std::string& ttl_ms) {
  return append_keys({"MLOCK", owner, "PX", ttl_ms}, keys);
}

StringList make_labelled_mlock(const KeyRange& keys, size_t index) {
  const std::string label(limits::max_label_bytes, static_cast<char>('a' + index % 26));
  return append_keys({"MLOCK", "owner", "PX", dataset_ttl_ms, "LABEL", label}, keys);
}

StringList make_shared_lock(const std::string& key, size_t owner_index, const std::string& ttl_ms) {
  return {"LOCK", key, "reader" + std::to_string(owner_index), "PX", ttl_ms, "SHARED"};
}

void create_leases(InputRun& run, size_t count) {
  run.run_setup(
      {count / 1000, [](size_t index) { return make_mlock({index * 1000, 1000}); }, "*1000\r\n"});
}

void create_shared_holders(InputRun& run) {
  run.run_setup({run.scale_down(limits::max_holders_per_key),
                 [](size_t index) { return make_shared_lock("shared", index); }, ":"});
}

void create_objects(InputRun& run, const std::string& command, size_t object_count) {
  constexpr size_t batch_size = 2500;
  const size_t batch_count = get_member_count(run) / batch_size;
  const auto make_batch = [&](size_t index) {
    StringList arguments = {command, "object" + std::to_string(index / batch_count)};
    for (size_t offset = 0; offset < batch_size; ++offset) {
      const std::string number = std::to_string(index % batch_count * batch_size + offset);
      if (command != "RPUSH") arguments.push_back(number);
      arguments.push_back("member" + number);
    }
    return arguments;
  };
  run.run_setup({object_count * batch_count, make_batch, ":"});
}

}  // namespace holdfast::bench::isolation
