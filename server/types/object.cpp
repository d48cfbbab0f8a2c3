#include "server/types/object.hpp"

#include <bit>
#include <cmath>
#include <new>

#include <boost/endian/conversion.hpp>
#include <boost/multi_index/identity.hpp>
#include <boost/multi_index/ranked_index.hpp>
#include <boost/multi_index_container.hpp>

#include "server/base/limits.hpp"

namespace holdfast {
namespace {

using Bytes = decltype(EncodedNumber::bytes);

std::uint64_t load_native(std::string_view encoded) {
  Bytes bytes{};
  encoded.copy(bytes.data(), bytes.size());
  return std::bit_cast<std::uint64_t>(bytes);
}

double decode_score(std::string_view value) {
  return std::bit_cast<double>(boost::endian::little_to_native(load_native(value)));
}

}  // namespace

struct RankOrder {
  bool operator()(const Element* left, const Element* right) const {
    if (left->score() != right->score()) return left->score() < right->score();
    return left->member() < right->member();
  }
  bool operator()(const Element* left, double right) const { return left->score() < right; }
  bool operator()(double left, const Element* right) const { return left < right->score(); }
};

class Object::RankIndex {
 public:
  using Tree =
      boost::multi_index_container<const Element*,
                                   boost::multi_index::indexed_by<boost::multi_index::ranked_unique<
                                       boost::multi_index::identity<const Element*>, RankOrder>>,
                                   std::pmr::polymorphic_allocator<const Element*>>;

  explicit RankIndex(std::pmr::memory_resource& memory) : tree(Tree::allocator_type(&memory)) {}

  Tree tree;
};

EncodedNumber encode_score(double score) {
  return {
      std::bit_cast<Bytes>(boost::endian::native_to_little(std::bit_cast<std::uint64_t>(score)))};
}

bool is_valid_update(ObjectType type, const ElementUpdate& update) {
  const std::string_view value = update.value.value_or("");
  if (type == ObjectType::list && update.member.size() != sizeof(Bytes)) return false;
  if (type == ObjectType::set && !value.empty()) return false;
  if (type == ObjectType::sorted_set && update.value &&
      (value.size() != sizeof(Bytes) || std::isnan(decode_score(value)))) {
    return false;
  }
  return update.member.size() <= limits::max_element_bytes &&
         value.size() <= limits::max_element_bytes;
}

Object::Object(ObjectType type, std::pmr::memory_resource& memory) : memory_(memory), type_(type) {
  if (type == ObjectType::sorted_set || type == ObjectType::list) {
    ranks_ = std::pmr::polymorphic_allocator<>(&memory).new_object<RankIndex>(memory);
  }
}

Object::~Object() {
  if (ranks_ != nullptr) std::pmr::polymorphic_allocator<>(&memory_).delete_object(ranks_);
  elements_.clear_and_dispose([this](Element* element) { destroy(element, memory_); });
}

std::size_t Object::free_elements(std::size_t max_count) {
  std::size_t count = 0;
  for (; count < max_count && ranks_ != nullptr && !ranks_->tree.empty(); ++count) {
    ranks_->tree.erase(ranks_->tree.begin());
  }
  for (; count < max_count && !empty(); ++count) {
    destroy(elements_.unlink_leftmost_without_rebalance(), memory_);
  }
  return count;
}

const Object& Object::get_empty() {
  static const Object empty_object(ObjectType::none, *std::pmr::null_memory_resource());
  return empty_object;
}

const Element* Object::find(std::string_view member) const {
  const auto found = elements_.find(member);
  return found == elements_.end() ? nullptr : &*found;
}

std::vector<const Element*> Object::get_range(std::size_t first_rank, std::size_t end_rank) const {
  std::vector<const Element*> range;
  if (first_rank >= end_rank) return range;
  range.reserve(end_rank - first_rank);
  for (auto next = ranks_->tree.nth(first_rank); first_rank < end_rank; ++first_rank) {
    range.push_back(*next++);
  }
  return range;
}

std::size_t Object::get_rank(const Element& element) const {
  return ranks_->tree.find_rank(&element);
}

std::size_t Object::count_below(double score, bool includes_equal) const {
  if (empty()) return 0;
  return includes_equal ? ranks_->tree.upper_bound_rank(score)
                        : ranks_->tree.lower_bound_rank(score);
}

const Element& Object::get_end(ListEnd end) const {
  return end == ListEnd::front ? *elements_.begin() : *elements_.rbegin();
}

EncodedNumber Object::get_next_position(ListEnd end) const {
  std::uint64_t position = std::uint64_t{1} << 63;
  if (!empty()) {
    position = boost::endian::big_to_native(load_native(get_end(end).member()));
    position = end == ListEnd::front ? position - 1 : position + 1;
  }
  return {std::bit_cast<Bytes>(boost::endian::native_to_big(position))};
}

Object::Replacement Object::apply(const ElementUpdate& update) {
  Replacement replacement;
  if (const auto found = elements_.find(update.member); found != elements_.end()) {
    unlink(*(replacement.removed = &*found));
  }
  if (update.value) link(*(replacement.added = create(update.member, *update.value)));
  return replacement;
}

void Object::revert(Replacement replacement) {
  if (replacement.added != nullptr) unlink(*replacement.added);
  destroy(replacement.added, memory_);
  if (replacement.removed != nullptr) link(*replacement.removed);
}

Element* Object::create(std::string_view member, std::string_view value) const {
  void* const allocation = memory_.allocate(sizeof(Element) + member.size() + value.size());
  auto* const element = new (allocation) Element;
  element->member_size_ = static_cast<std::uint32_t>(member.size());
  element->value_size_ = static_cast<std::uint32_t>(value.size());
  if (type_ == ObjectType::sorted_set) element->score_ = decode_score(value);
  char* const text = static_cast<char*>(allocation) + sizeof(Element);
  value.copy(text + member.copy(text, member.size()), value.size());
  return element;
}

void Object::destroy(Element* element, std::pmr::memory_resource& memory) {
  if (element == nullptr) return;
  memory.deallocate(element, sizeof(Element) + element->member_size_ + element->value_size_);
}

void Object::link(Element& element) {
  elements_.insert(element);
  if (ranks_ != nullptr) ranks_->tree.insert(&element);
  byte_count_ += element.member_size_ + element.value_size_;
}

void Object::unlink(Element& element) {
  elements_.erase(elements_.iterator_to(element));
  if (ranks_ != nullptr) ranks_->tree.erase(ranks_->tree.find(&element));
  byte_count_ -= element.member_size_ + element.value_size_;
}

}  // namespace holdfast
