#include "judge/inside/tap_classes.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/memory.h"
#include "frontends/onnx/schemas/shapes.h"
#include "frontends/program/program_subject.h"
#include "ir/operator_table.h"
#include "ir/types.h"

namespace ulpine {
namespace {

constexpr size_t kMostTappedBytes = size_t{1} << 30;

// A framework's compiler leaves products to a library, and so stores what goes in and comes out.
// In a lowering, views stand between those values and the product.
std::set<std::string_view> values_around_products(const ProgramSubject& program) {
  const Graph& graph = program.graph();
  const Trace& trace = program.trace();
  std::set<std::string_view> results, operands;
  const auto is_view = [](const Node& node) {
    return is_op(node, "Reshape") || is_op(node, "Transpose") || is_op(node, "Identity");
  };
  const auto multiplies = [](const Node& node) {
    return is_product(node) || is_op(node, "Attention");
  };
  for (const Node& node : graph.nodes) {
    if (multiplies(node) || (is_view(node) && results.contains(node.inputs[0])))
      results.insert(node.outputs[0]);
  }
  for (const Node& node : graph.nodes | std::views::reverse) {
    if (multiplies(node) || (is_view(node) && operands.contains(node.outputs[0])))
      operands.insert(node.inputs.begin(), node.inputs.end());
  }
  // Only on such a result does a probe leave the fusions as they were.
  std::set<int64_t> products;
  for (const auto& [name, statement] : trace.makers) {
    if (results.contains(name) && !trace.probed.contains(name)) products.insert(statement);
  }
  results.merge(operands);
  for (const std::string& gradient : trace.probed) {
    if (!products.contains(trace.makers.at(gradient))) results.erase(gradient);
  }
  return results;
}

int fusibility_of(const Node& maker, const std::vector<const Node*>& readers, DType dtype) {
  const auto starts_a_kernel = [](const Node* node) {
    return is_kind(*node, OpKind::product) || is_kind(*node, OpKind::integer_product) ||
           is_kind(*node, OpKind::pool);
  };
  if (is_kind(maker, OpKind::quantization)) return is_float(dtype) ? 3 : 0;
  if (std::ranges::any_of(readers, starts_a_kernel)) return 0;
  // What several nodes read is mostly stored anyway.
  if (readers.size() > 1) return 1;
  return is_kind(maker, OpKind::move) || is_kind(*readers[0], OpKind::move) ? 2 : 3;
}

// Past the budget of memory, each class keeps an even share of its values.
void thin_out(std::vector<TapClass>& classes, double bytes) {
  const double budget = static_cast<double>(std::min(kMostTappedBytes, memory_limit() / 8));
  if (bytes <= budget) return;
  for (auto& [fusibility, values] : classes) {
    double credit = 0;
    std::erase_if(values, [&](const std::string&) {
      credit += budget / bytes;
      const bool stays = credit >= 1;
      credit -= stays ? 1 : 0;
      return !stays;
    });
  }
  std::erase_if(classes, [](const TapClass& each) { return each.values.empty(); });
}

}  // namespace

std::vector<TapClass> tap_classes(const Subject& subject, std::span<const Data> inputs,
                                  const Names& needed) {
  const Graph& graph = subject.graph();
  const Slicer slicer(subject);
  const auto types = infer_types(subject.model(), inputs);
  std::map<std::string_view, std::vector<const Node*>> readers;
  for (const Node& node : graph.nodes) {
    if (is_kind(node, OpKind::measure)) continue;
    for (const std::string& name : node.inputs) readers[name].push_back(&node);
  }
  for (const ValueInfo& output : graph.outputs) readers.erase(output.name);
  readers.erase("");

  const ProgramSubject* program = as_program(subject);
  std::set<std::string_view> stored;
  if (program != nullptr) stored = values_around_products(*program);
  std::vector<TapClass> classes;
  TapClass first;
  std::map<std::string, size_t> places;
  double bytes = 0;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      const auto read = readers.find(name);
      const auto type = types.find(name);
      if (read == readers.end() || type == types.end() || slicer.is_fixed(name) ||
          !graph.types.contains(name)) {
        continue;
      }
      const DType dtype = type->second.dtype;
      if (dtype == DType::undefined || type->second.sequence || type->second.optional) continue;
      if (std::ranges::count(needed, name) > 0) {
        first.values.push_back(name);
        continue;
      }
      // A probe in the forward pass may change both passes.
      const int probe = program != nullptr && program->trace().probed.contains(name) ? 1 : 0;
      const int grade =
          stored.contains(name) ? 0 : 1 + 2 * fusibility_of(node, read->second, dtype) + probe;
      std::set<std::string_view> ops;
      for (const Node* reader : read->second) ops.insert(reader->op);
      const auto [place, fresh] =
          places.try_emplace(fmt::format("{} {} {} {}", node.op, name_of(dtype),
                                         fmt::join(ops, " "), 2 * grade + probe),
                             classes.size());
      if (fresh) classes.push_back({grade});
      classes[place->second].values.push_back(name);
      bytes += static_cast<double>(size_of(dtype)) *
               static_cast<double>(element_count(static_shape(type->second).value_or(Shape())));
    }
  }
  thin_out(classes, bytes);
  if (!first.values.empty()) classes.insert(classes.begin(), std::move(first));
  std::ranges::stable_sort(classes, {}, &TapClass::fusibility);
  return classes;
}

PendingTaps::PendingTaps(Classes all) {
  if (!all.empty()) queue_.emplace(0, all);
}

void PendingTaps::add_parts_of(Classes whole) {
  const int grade = whole.front().fusibility;
  if (grade != whole.back().fusibility) {
    while (!whole.empty()) {
      const auto size = std::ranges::count(whole, whole.front().fusibility, &TapClass::fusibility);
      queue_.emplace(0, whole.first(size));
      whole = whole.subspan(size);
    }
  } else if (whole.size() > 1) {
    queue_.emplace(1 + grade, whole.first(whole.size() / 2));
    queue_.emplace(1 + grade, whole.subspan(whole.size() / 2));
  }
}

}  // namespace ulpine
