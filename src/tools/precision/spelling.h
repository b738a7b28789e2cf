#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

// Operators and their attributes as users write them.
namespace ulpine::precision {

struct Spelling {
  std::string op;
  std::string domain;
  std::vector<std::string> attributes;  // "NAME=VALUE", that the name implies
  bool backward = false;                // as in "elu_backward" and "EluGrad"
  int spatial_axes = 2;                 // as in "conv3d"
};

// "leaky_relu", "LeakyReLU", "tf.nn.leaky_relu". With `has_axis`, "sum" is a reduction.
std::optional<Spelling> read_operator(std::string_view text, bool has_axis = false);

// Throws InputError with the nearest name.
[[noreturn]] void refuse_operator(std::string_view text);

// The one of `names` that `text` stands for, such as "alpha" for "negative_slope"; else empty.
std::string read_attribute_name(std::string_view text, std::span<const std::string> names);

// "2", "2,2", "[2, 2]", "2x2" or "true". Throws InputError.
std::vector<double> read_numbers(std::string_view text);

// A value of the same type as `like`. Throws InputError.
Attribute read_attribute(std::string_view text, const Attribute& like);

}  // namespace ulpine::precision
