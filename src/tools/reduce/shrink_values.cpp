#include <algorithm>
#include <cmath>
#include <cstring>

#include "tools/reduce/shrinker.h"

namespace ulpine {
namespace {

constexpr int64_t kMostPieces = 8;

// Scalars and short lists of integers are the constants of a pattern, or its shapes and axes.
Names data_tensors(const Slice& slice) {
  const Graph& graph = slice.subject->graph();
  Names names;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (slice.inputs[i].tensor.size() > 0) names.push_back(graph.inputs[i].name);
  }
  for (const auto& [name, value] : graph.initializers) {
    if (value.size() > 1 && (value.dtype() != DType::i64 || value.rank() > 1))
      names.push_back(name);
  }
  return names;
}

// Such a tensor can get no plainer.
bool is_plain(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double x) { return x == 0 || x == 1; });
}

double just_one(double /*x*/) { return 1; }
double whole(double x) { return std::round(x) + 0.0; }
// Few enough that it prints in a few digits.
double four_bits(double x) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return std::ldexp(std::round(16 * fraction), exponent - 4);
}

Edit mapping(const std::string& name, double (*simpler)(double)) {
  return [name, simpler](Draft& draft) {
    Tensor& tensor = *draft.tensor(name);
    std::vector<double> values = tensor.to_doubles();
    if (is_plain(values) || (simpler != just_one && !is_float(tensor.dtype()))) return;
    std::ranges::transform(values, values.begin(), simpler);
    tensor = Tensor::from_doubles(tensor.dtype(), tensor.shape(), values);
  };
}

Edit clearing(const std::string& name, int64_t first, int64_t end) {
  return [=](Draft& draft) {
    Tensor& tensor = *draft.tensor(name);
    const size_t width = size_of(tensor.dtype());
    const Tensor copy(tensor.dtype(), tensor.shape());
    std::memcpy(copy.bytes(), tensor.bytes(), tensor.byte_size());
    std::memset(copy.bytes() + first * width, 0, (end - first) * width);
    tensor = copy;
  };
}

}  // namespace

Offer simplify_tensors(const Specimen& specimen, Runtime& /*runtime*/) {
  std::vector<Edit> edits;
  for (const auto simpler : {just_one, whole, four_bits}) {
    for (const std::string& name : data_tensors(specimen.slice)) {
      edits.push_back(mapping(name, simpler));
    }
  }
  return offer_edits(specimen, std::move(edits));
}

// Then the elements that matter stand out.
Offer clear_elements(const Specimen& specimen, Runtime& /*runtime*/) {
  Draft base(specimen.slice, specimen.backend);
  std::vector<Edit> edits;
  for (const std::string& name : data_tensors(specimen.slice)) {
    const Tensor& tensor = *base.tensor(name);
    if (is_plain(tensor.to_doubles())) continue;
    const int64_t size = tensor.size();
    const int64_t pieces = std::min(size, kMostPieces);
    for (int64_t i = 0; i < pieces; ++i) {
      edits.push_back(clearing(name, i * size / pieces, (i + 1) * size / pieces));
    }
  }
  return offer_edits(specimen, std::move(edits));
}

}  // namespace ulpine
