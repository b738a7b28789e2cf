#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

namespace ulpine {

using Choice = std::vector<size_t>;  // ascending numbers of items

// The first of `count` questions whose answer is yes. Up to `concurrency` are asked at once, which
// never changes the result.
std::optional<size_t> first_that(size_t count, int concurrency,
                                 const std::function<bool(size_t)>& holds);

// Delta debugging: takes as many of `count` items as `allowed` lets it, in ever smaller runs, and
// returns them. `allowed` is given all that would then be taken, and may be called from several
// threads. `on_taken` is told of each gain. Items late in the list are the likelier to be left.
Choice take_most(size_t count, size_t longest_run, int concurrency,
                 const std::function<bool(const Choice&)>& allowed,
                 const std::function<void(const Choice&)>& on_taken = {});

}  // namespace ulpine
