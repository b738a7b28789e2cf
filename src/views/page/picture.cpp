#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "views/json/document.h"
#include "views/page/extras.h"

namespace ulpine {
namespace {

constexpr size_t kMostOutputs = 6;
constexpr size_t kMostItems = 4;  // of a sequence
constexpr int64_t kMostPoints = 1024;
constexpr int64_t kMostPlanes = 64;
constexpr int64_t kMostCells = 16384;
constexpr int64_t kLongestSide = 256;

// In the order in which they win a cell of the map. tensor.js has their names.
enum Level : char { kExact = '0', kTenth, kWithin, kUndecided, kOverflowed, kBeyond, kHundredfold };

struct Element {
  int64_t at = 0;
  double got = 0;
  double expected = 0;
  double error = 0;
  double margin = 0;
  double ratio = 0;  // of the error to the margin
  Level level = kExact;

  auto gravity() const { return std::tuple(level, ratio, error); }
};

double error_between(const Acceptance::Part& band, const Tensor& got, const Element& element) {
  if (!is_float(band.dtype)) {
    const int64_t a = got.integer_at(element.at);
    const int64_t b = band.centre.integer_at(element.at);
    // The distance between any two 64-bit integers fits an unsigned one.
    const auto [from, to] = std::pair<uint64_t, uint64_t>(a, b);
    const bool rises = band.dtype == DType::u64 ? from < to : a < b;
    return static_cast<double>(rises ? to - from : from - to);
  }
  const double value = element.got;
  if (value == element.expected || (std::isnan(value) && std::isnan(element.expected))) return 0;
  return std::isnan(value - element.expected) ? HUGE_VAL : std::abs(value - element.expected);
}

Element element_at(const Acceptance::Part& band, const Tensor& got, int64_t at) {
  Element element{at, got.double_at(at), band.centre.double_at(at)};
  element.error = error_between(band, got, element);
  element.margin = band.margin.data<double>()[at];
  if (std::isinf(element.margin)) {
    const bool overflowed = band.may_overflow && band.may_overflow.data<uint8_t>()[at] != 0 &&
                            std::isfinite(element.expected) && !std::isfinite(element.got);
    element.level = overflowed ? kOverflowed : kUndecided;
  } else if (element.error != 0) {
    const double ratio = element.ratio = element.error / element.margin;
    element.level = ratio <= 0.1   ? kTenth
                    : ratio <= 1   ? kWithin
                    : ratio <= 100 ? kBeyond
                                   : kHundredfold;
  }
  return element;
}

Json value_at(const Tensor& tensor, int64_t at, DType dtype) {
  if (is_float(dtype)) return number(tensor.double_at(at));
  const int64_t bits = tensor.integer_at(at);
  return dtype == DType::u64 ? Json(static_cast<uint64_t>(bits)) : Json(bits);
}

// The tensor as planes of rows and columns, and how many elements of each a cell takes.
struct Grid {
  std::array<int64_t, 3> sizes{1, 1, 1};
  std::array<int64_t, 3> steps{1, 1, 1};

  explicit Grid(const Shape& shape) {
    size_t axis = 2;
    for (const int64_t size : shape | std::views::reverse) {
      sizes[axis] *= size;
      if (size != 1 && axis > 0) --axis;
    }
    // A vector has no rows of its own, so the page wraps it.
    const int64_t longest = sizes[1] == 1 ? kMostCells / 4 : kLongestSide;
    steps = {divided(sizes[0], kMostPlanes), divided(sizes[1], longest),
             divided(sizes[2], longest)};
    while (cells(0) * cells(1) * cells(2) > kMostCells) ++steps[cells(1) > cells(2) ? 1 : 2];
  }

  static int64_t divided(int64_t size, int64_t by) { return (size + by - 1) / by; }
  int64_t cells(size_t axis) const { return divided(sizes[axis], steps[axis]); }

  int64_t cell_of(int64_t at) const {
    const int64_t row = at / sizes[2];
    return (row / sizes[1] / steps[0] * cells(1) + row % sizes[1] / steps[1]) * cells(2) +
           at % sizes[2] / steps[2];
  }
};

// A cell and a point each stand for the worst of their elements, so no fault is lost in the crowd.
Json tensor_picture(const Acceptance::Part& band, const Tensor& got) {
  const Grid grid(got.shape());
  const int64_t run = Grid::divided(got.size(), kMostPoints);
  std::string cells(grid.cells(0) * grid.cells(1) * grid.cells(2), kExact);
  std::vector<Element> points;
  int64_t beyond = 0;
  for (int64_t at = 0; at < got.size(); ++at) {
    const Element element = element_at(band, got, at);
    char& cell = cells[grid.cell_of(at)];
    cell = std::max<char>(cell, element.level);
    beyond += element.level >= kBeyond ? 1 : 0;
    if (at % run == 0) points.push_back(element);
    if (element.gravity() > points.back().gravity()) points.back() = element;
  }
  Json picture = {{"shape", got.shape()}, {"sizes", grid.sizes}, {"steps", grid.steps},
                  {"cells", cells},       {"beyond", beyond},    {"run", run}};
  for (const Element& point : points) {
    picture["points"].push_back(
        {point.at, point.level - kExact, value_at(got, point.at, band.dtype),
         value_at(band.centre, point.at, band.dtype), number(point.error), number(point.margin)});
  }
  return picture;
}

// By the output's place. The gravest outputs get one; a sequence has one for each of a few items.
Json output_pictures(const BackendTrial& trial, std::span<const Data> got,
                     std::span<const Acceptance> bands) {
  const std::vector<OutputJudgement>& judged = trial.judgement.outputs;
  std::vector<size_t> order(std::min({judged.size(), got.size(), bands.size()}));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return judged[i].verdict; });

  Json pictures = Json::object();
  for (const size_t i : order | std::views::take(kMostOutputs)) {
    const bool single = got[i].kind == Data::Kind::tensor;
    const std::span<const Tensor> tensors = single ? std::span(&got[i].tensor, 1) : got[i].items;
    if (!judged[i].problem.empty() || tensors.size() != bands[i].parts.size()) continue;
    const auto& worst = judged[i].worst;
    const size_t worst_item = !single && worst ? worst->index.front() : 0;
    for (size_t item = 0; item < tensors.size(); ++item) {
      const Acceptance::Part& band = bands[i].parts[item];
      const Tensor& tensor = tensors[item];
      if (item >= kMostItems && item != worst_item) continue;
      if (tensor.size() == 0 || tensor.shape() != band.centre.shape()) continue;
      Json picture = tensor_picture(band, tensor);
      if (!single) picture["item"] = item;
      pictures[std::to_string(i)].push_back(std::move(picture));
    }
  }
  return pictures;
}

}  // namespace

std::string picture_of(const std::string& model, const BackendTrial& trial,
                       const OutputBands& outputs) {
  Json picture = {{"model", model},
                  {"backend", trial.backend},
                  {"sample", trial.sample},
                  {"outputs", output_pictures(trial, outputs.got, outputs.accepted)}};
  if (!outputs.problem.empty()) picture["problem"] = outputs.problem;
  return compact(picture);
}

}  // namespace ulpine
