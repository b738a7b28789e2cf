#include <algorithm>

#include "ir/operator_table.h"
#include "reference/engine/shapes.h"
#include "tools/precision/truth/formulas.h"

namespace ulpine::precision {
namespace {

using Terms = std::vector<Big>;
using Axes = std::vector<int64_t>;

Terms terms_at(const Site& site, std::span<const int64_t> places) {
  Terms terms;
  terms.reserve(places.size());
  for (const int64_t place : places) terms.push_back(site.read(0, place));
  return terms;
}

Big sum_of(const Terms& terms, const std::function<Big(const Big&)>& term = std::identity()) {
  Big sum;
  for (const Big& x : terms) sum = sum + term(x);
  return sum;
}

Big square(const Big& x) { return x * x; }
Big count_of(const Terms& terms) { return static_cast<double>(terms.size()); }

// log(sum(exp(terms))) - minus, with no loss where the largest term is `minus`.
Big log_sum_exp(Terms terms, const Big& minus = 0) {
  const auto largest = std::max_element(terms.begin(), terms.end());
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): erase() ends the original.
  const Big top = *largest;
  terms.erase(largest);
  return top - minus + sum_of(terms, [&](const Big& x) { return exp(x - top); }).apply("log1p");
}

Shape coordinates(const Shape& shape, int64_t index) {
  Shape at(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) at[axis] = index % shape[axis];
  return at;
}

Big softmax(const Site& site, int64_t index) {
  const auto rank = std::ssize(site.shape);
  const int64_t axis =
      resolve_axis(site.attribute<int64_t>("axis", site.opset < 13 ? 1 : -1), rank);
  const Axes axes = axis_range(axis, site.opset < 13 ? rank : axis + 1);
  const Big logarithm =
      -log_sum_exp(terms_at(site, places_along(site.shape, index, axes)), site.read(0, index));
  return site.node->op == "Softmax" ? exp(logarithm) : logarithm;
}

Terms prefix(const Site& site, int64_t index, int64_t axis) {
  std::vector<int64_t> places = places_along(site.shape, index, {axis});
  const bool reverse = site.attribute<int64_t>("reverse", 0) != 0;
  const bool exclusive = site.attribute<int64_t>("exclusive", 0) != 0;
  std::erase_if(places,
                [&](int64_t at) { return at == index ? exclusive : (at < index) == reverse; });
  return terms_at(site, places);
}

std::optional<Big> reduction(const Site& site, int64_t index) {
  const Shape& shape = site.shapes[0];
  Axes axes = site.attribute<Axes>("axes", {});
  for (int64_t i = 0; site.has(1) && i < element_count(site.shapes[1]); ++i) {
    axes.push_back(static_cast<int64_t>(site.read(1, i).to_double()));
  }
  if (axes.empty() && site.attribute<int64_t>("noop_with_empty_axes", 0) == 0) {
    axes = axis_range(0, std::ssize(shape));
  }
  Shape kept = shape;
  for (const int64_t axis : resolve_axes(axes, std::ssize(shape))) kept[axis] = 1;
  const Shape at = coordinates(kept, index);
  int64_t first = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) first = first * shape[axis] + at[axis];
  const Terms terms = terms_at(site, places_along(shape, first, axes));

  const std::string op = site.node->op.substr(std::string_view("Reduce").size());
  if (op == "Sum") return sum_of(terms);
  if (op == "Mean") return sum_of(terms) / count_of(terms);
  if (op == "L1") return sum_of(terms, abs);
  if (op == "L2") return sqrt(sum_of(terms, square));
  if (op == "SumSquare") return sum_of(terms, square);
  if (op == "LogSum") return log(sum_of(terms));
  if (op == "LogSumExp") return log_sum_exp(terms);
  if (op == "Max") return *std::max_element(terms.begin(), terms.end());
  if (op == "Min") return *std::min_element(terms.begin(), terms.end());
  if (op != "Prod") return std::nullopt;
  Big product = 1;
  for (const Big& x : terms) product = product * x;
  return product;
}

Big normalised(const Site& site, int64_t index, int64_t first_axis, bool centred) {
  const auto rank = std::ssize(site.shape);
  const Axes axes = axis_range(resolve_axis(first_axis, rank), rank);
  const Terms terms = terms_at(site, places_along(site.shape, index, axes));
  const Big mean = centred ? sum_of(terms) / count_of(terms) : 0;
  const Big squares = sum_of(terms, [&](const Big& x) { return square(x - mean); });
  return (site.read(0, index) - mean) /
         sqrt(squares / count_of(terms) + site.attribute("epsilon", 1e-5F));
}

std::optional<Big> normalisation(const Site& site, int64_t index) {
  const std::string& op = site.node->op;
  if (op == "LayerNormalization" || op == "RMSNormalization") {
    const Big x = normalised(site, index, site.attribute<int64_t>("axis", -1), op[0] == 'L');
    return x * site.broadcast(1, index) + (site.has(2) ? site.broadcast(2, index) : 0);
  }
  if (site.shape.size() < 2) return std::nullopt;
  const auto of_channel = [&](size_t operand) {
    return site.read(operand, coordinates(site.shape, index)[1]);
  };
  if (op == "InstanceNormalization" && site.shape.size() > 2) {
    return normalised(site, index, 2, true) * of_channel(1) + of_channel(2);
  }
  if (op != "BatchNormalization" || site.node->outputs.size() > 1 || site.shapes[1].size() != 1) {
    return std::nullopt;
  }
  const Big deviation = sqrt(of_channel(4) + site.attribute("epsilon", 1e-5F));
  return (site.read(0, index) - of_channel(3)) / deviation * of_channel(1) + of_channel(2);
}

std::optional<Big> matrix_product(const Site& site, int64_t index) {
  const Shape& a = site.shapes[0];
  const Shape& b = site.shapes[1];
  if (a.size() < 2 || b.size() < 2) return std::nullopt;
  const bool a_turned = site.attribute<int64_t>("transA", 0) != 0;
  const bool b_turned = site.attribute<int64_t>("transB", 0) != 0;
  const int64_t rows = site.shape.end()[-2];
  const int64_t columns = site.shape.back();
  const int64_t depth = a.end()[a_turned ? -2 : -1];
  const auto matrix = [&](const Shape& shape) {
    return broadcast_index({shape.begin(), shape.end() - 2},
                           {site.shape.begin(), site.shape.end() - 2}, index / (rows * columns));
  };
  const int64_t row = index / columns % rows;
  const int64_t column = index % columns;
  Big sum;
  for (int64_t k = 0; k < depth; ++k) {
    const int64_t left = a_turned ? k * rows + row : row * depth + k;
    const int64_t right = b_turned ? column * depth + k : k * columns + column;
    sum = sum + site.read(0, matrix(a) * rows * depth + left) *
                    site.read(1, matrix(b) * depth * columns + right);
  }
  sum = sum * site.attribute("alpha", 1.0F);
  return site.has(2) ? sum + site.broadcast(2, index) * site.attribute("beta", 1.0F) : sum;
}

std::optional<Big> convolution(const Site& site, int64_t index) {
  if (site.attribute<std::string>("auto_pad", "NOTSET").starts_with("SAME")) return std::nullopt;
  const Shape& x = site.shapes[0];
  const Shape& w = site.shapes[1];
  const size_t spatial = x.size() - 2;
  const Axes strides = site.attribute("strides", Axes(spatial, 1));
  const Axes dilations = site.attribute("dilations", Axes(spatial, 1));
  const Axes pads = site.attribute("pads", Axes(2 * spatial, 0));
  const Shape out = coordinates(site.shape, index);
  const int64_t group = out[1] / (w[0] / site.attribute<int64_t>("group", 1));
  const int64_t taps = element_count(w) / w[0];
  Big sum = site.has(2) ? site.read(2, out[1]) : 0;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Shape at = coordinates(w, tap);
    int64_t place = out[0] * x[1] + group * w[1] + at[1];
    bool inside = true;
    for (size_t i = 0; i < spatial; ++i) {
      const int64_t position = out[i + 2] * strides[i] + at[i + 2] * dilations[i] - pads[i];
      inside &= position >= 0 && position < x[i + 2];
      place = place * x[i + 2] + position;
    }
    if (inside) sum = sum + site.read(0, place) * site.read(1, out[1] * taps + tap);
  }
  return sum;
}

}  // namespace

std::vector<int64_t> places_along(const Shape& shape, int64_t index, std::vector<int64_t> axes) {
  axes = resolve_axes(axes, std::ssize(shape));
  std::ranges::sort(axes);
  const Shape strides = strides_of(shape);
  const Shape at = coordinates(shape, index);
  std::vector<int64_t> places = {index};
  for (const int64_t axis : axes) {
    std::vector<int64_t> wider;
    for (const int64_t place : places) {
      for (int64_t i = 0; i < shape[axis]; ++i)
        wider.push_back(place + (i - at[axis]) * strides[axis]);
    }
    places = std::move(wider);
  }
  return places;
}

std::optional<Big> summing_formula(const Site& site, int64_t index) {
  const std::string& op = site.node->op;
  if (!site.has(0) || element_count(site.shapes[0]) == 0) return std::nullopt;
  if (op == "Softmax" || op == "LogSoftmax") return softmax(site, index);
  if (op == "LogCumSumExp")
    return log_sum_exp(prefix(site, index, site.attribute<int64_t>("axis", -1)));
  if (op == "CumSum") {
    return sum_of(prefix(site, index, static_cast<int64_t>(site.read(1, 0).to_double())));
  }
  if (is_kind(*site.node, OpKind::reduction)) return reduction(site, index);
  if (op.ends_with("Normalization")) return normalisation(site, index);
  if (op == "MatMul" || op == "Gemm") return matrix_product(site, index);
  if (op == "Conv") return convolution(site, index);
  return std::nullopt;
}

}  // namespace ulpine::precision
