#include "server/types/label_table.hpp"

namespace holdfast {

[[gnu::noinline]] void LabelTable::set(Handle handle, Record& record, std::string_view label) {
  if (label.empty() && !record.has_label()) return;
  record.mark_labeled();
  std::pmr::string& stored = labels_[handle];
  bytes_ += label.size() - stored.size();
  stored = label;
}

}  // namespace holdfast
