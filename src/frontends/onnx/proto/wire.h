#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Protobuf copies every string that it parses. This keeps the weights away from it.
namespace ulpine {

// A serialised ModelProto without the elements of its large tensors. Their `segment` field gives
// the range of `model` that holds them instead. Refuses malformed bytes and deep nesting.
std::string without_weights(std::string_view model);

// The operator of each node of a serialised ModelProto, at any depth and in any order, without the
// cost of parsing it. Refuses malformed bytes.
std::vector<std::string_view> operators_in(std::string_view model);

// The bytes of a message's string field. Empty if it has none, or is malformed before it.
std::string_view find_field(std::string_view message, int field);

// What precedes the `length` bytes of a string or message field.
std::string field_header(int field, uint64_t length);

}  // namespace ulpine
