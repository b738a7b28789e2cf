#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tools/reduce/reduce.h"

// What a reduced case shows. A program is given by its statements.
namespace ulpine {

bool has_empty_tensor(const Case& test_case);
// One of its types that models seldom compute in.
std::optional<DType> rare_type_of(const Case& test_case);

// "Wrong shape from ReduceMax of an empty tensor". `quote` marks what is not our own words.
std::string title_of(const Reduction& reduction,
                     const std::function<std::string(std::string_view)>& quote);

}  // namespace ulpine
