#include "tools/bisect/delta.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "ir/slice.h"
#include "judge/runtime.h"

namespace ulpine {

std::optional<size_t> first_that(size_t count, int concurrency,
                                 const std::function<bool(size_t)>& holds) {
  std::atomic<size_t> first = count;
  run_concurrently(count, concurrency, [&](size_t index) {
    if (first < index || !holds(index)) return;
    size_t known = first;
    while (index < known && !first.compare_exchange_weak(known, index)) {
    }
  });
  return first < count ? std::optional<size_t>(first) : std::nullopt;
}

Choice take_most(size_t count, size_t longest_run, int concurrency,
                 const std::function<bool(const Choice&)>& allowed,
                 const std::function<void(const Choice&)>& on_taken) {
  Choice left(count);
  std::iota(left.begin(), left.end(), 0);
  Choice taken;
  for (size_t length = longest_run; !left.empty();
       length = (std::min(length, left.size()) + 1) / 2) {
    for (size_t start = 0; start < left.size();) {
      const auto with_run = [&](size_t run) {
        const size_t from = start + run * length;
        const auto items = std::span(left).subspan(from, std::min(length, left.size() - from));
        return unite(taken, {items.begin(), items.end()});
      };
      const size_t runs = (left.size() - start + length - 1) / length;
      const auto run =
          first_that(runs, concurrency, [&](size_t i) { return allowed(with_run(i)); });
      if (!run) break;
      taken = with_run(*run);
      start += *run * length;
      left = subtract(left, taken);
      if (on_taken) on_taken(taken);
    }
    if (length == 1) break;
  }
  return taken;
}

}  // namespace ulpine
