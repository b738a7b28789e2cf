#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ulpine {

// NAME[:key=value,...]. A value is a list, joined by '+'.
struct BackendSpec {
  std::string name;
  std::map<std::string, std::vector<std::string>, std::less<>> options;

  bool operator==(const BackendSpec&) const = default;
};

// Throws InputError for bad syntax or an unknown name. Keys and values are checked against what
// the worker describes, by WorkerPool::describe.
BackendSpec parse_spec(std::string_view text);

// The inverse of parse_spec, with keys in order.
std::string to_string(const BackendSpec& spec);

// The value of an option that is not a list; empty if it is not given.
std::string option_text(const BackendSpec& spec, std::string_view key);

struct BackendKind {
  enum class Worker : uint8_t { native, python, command };

  std::string_view name;
  std::string_view summary;
  Worker worker;
  // The language that the worker takes models in; empty for ONNX.
  std::string_view dialect;
};

std::span<const BackendKind> all_backends();
// Throws InputError with the nearest match.
const BackendKind& backend_kind(std::string_view name);

}  // namespace ulpine
