#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace ulpine {

// A list whose copies share their items, so that passing it on and dropping from either end take
// constant time. So does adding to the end of the longest copy. No copy sees another's change.
template <typename Item>
class SharedList {
 public:
  SharedList() = default;
  explicit SharedList(std::vector<Item> items)
      : last_(items.size()), store_(std::make_shared<std::vector<Item>>(std::move(items))) {}

  size_t size() const { return last_ - first_; }
  bool empty() const { return size() == 0; }
  const Item* begin() const { return store_ ? store_->data() + first_ : nullptr; }
  const Item* end() const { return begin() + size(); }
  const Item& operator[](size_t index) const { return begin()[index]; }

  // Invalidates references into every copy.
  void push_back(Item item) {
    if (!store_ || last_ != store_->size()) detach();
    store_->push_back(std::move(item));
    ++last_;
  }
  void pop_back() { --last_; }
  // Dropped items are released once they are the greater part.
  void pop_front() {
    if (++first_ > size()) detach();
  }

 private:
  void detach() { *this = SharedList(std::vector<Item>(begin(), end())); }

  size_t first_ = 0;
  size_t last_ = 0;
  std::shared_ptr<std::vector<Item>> store_;
};

}  // namespace ulpine
