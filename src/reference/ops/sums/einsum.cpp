#include <algorithm>
#include <map>

#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/families.h"
#include "reference/ops/sums/matmul.h"
#include "reference/ops/sums/reductions.h"

namespace ulpine {
namespace {

// A letter, or a negative number for an axis of the ellipsis, counted from its end.
using Labels = std::vector<int>;
using Sizes = std::map<int, int64_t>;

bool contains(const Labels& labels, int label) { return std::ranges::count(labels, label) > 0; }

Labels joined(Labels a, const Labels& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// Those of `labels` that are in `others`, or those that are not.
Labels filtered(Labels labels, const Labels& others, bool in_others) {
  std::erase_if(labels, [&](int label) { return contains(others, label) != in_others; });
  return labels;
}

Shape shape_of(const Labels& labels, const Sizes& sizes) {
  Shape shape;
  for (const int label : labels) shape.push_back(sizes.at(label));
  return shape;
}

Labels parse_term(std::string_view term, int64_t ellipsis_rank) {
  Labels labels;
  const size_t dots = term.find("...");
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == dots) {
      for (int64_t axis = -ellipsis_rank; axis < 0; ++axis)
        labels.push_back(static_cast<int>(axis));
      i += 2;
    } else if ((term[i] >= 'a' && term[i] <= 'z') || (term[i] >= 'A' && term[i] <= 'Z')) {
      labels.push_back(term[i]);
    } else {
      refuse("the term \"{}\" may hold only letters and one ellipsis", term);
    }
  }
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  Sizes sizes;
};

void add_operand(Equation& equation, std::string_view term, const Shape& shape) {
  const int64_t letters = std::ssize(parse_term(term, 0));
  const Labels& labels =
      equation.inputs.emplace_back(parse_term(term, std::ssize(shape) - letters));
  if (labels.size() != shape.size()) {
    refuse("the term \"{}\" does not suit an operand of the shape {}", term, describe(shape));
  }
  for (size_t d = 0; d < shape.size(); ++d) {
    int64_t& size = equation.sizes.try_emplace(labels[d], 1).first->second;
    if (size == 1) size = shape[d];
    const int64_t on_diagonal = shape[std::ranges::find(labels, labels[d]) - labels.begin()];
    if ((shape[d] != size && shape[d] != 1) || shape[d] != on_diagonal) {
      refuse("axis {} of the term \"{}\" has the size {}, unlike another of its name", d, term,
             shape[d]);
    }
  }
}

Equation parse_equation(const Call& call) {
  std::string text = call.required<std::string>("equation");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::string_view left = std::string_view(text).substr(0, arrow);
  if (std::ranges::count(left, ',') + 1 != std::ssize(call.inputs)) {
    refuse("the equation \"{}\" does not have {} operands", text, call.inputs.size());
  }
  Equation equation;
  Labels all;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const std::string_view term = left.substr(0, left.find(','));
    left.remove_prefix(std::min(left.size(), term.size() + 1));
    add_operand(equation, term, call[i].shape());
    all = joined(all, equation.inputs.back());
  }
  if (arrow == std::string::npos) {
    for (const auto& [label, size] : equation.sizes) {
      if (label < 0 || std::ranges::count(all, label) == 1) equation.output.push_back(label);
    }
    return equation;
  }
  equation.output = parse_term(text.substr(arrow + 2), all.empty() ? 0 : -std::ranges::min(all));
  for (const int label : equation.output) {
    if (!contains(all, label) || std::ranges::count(equation.output, label) > 1) {
      refuse("the result of \"{}\" repeats a letter, or has one that no operand has", text);
    }
  }
  return equation;
}

struct Term {
  Value value;
  Labels labels;
};

// Takes diagonals and broadcasts, so that each label is there once, with its full size.
Term normalised(const Value& x, const Labels& labels, const Sizes& sizes) {
  const Shape own = strides_of(x.shape());
  Labels distinct;
  Shape strides;
  for (size_t d = 0; d < labels.size(); ++d) {
    const size_t place = std::ranges::find(distinct, labels[d]) - distinct.begin();
    if (place == distinct.size()) {
      distinct.push_back(labels[d]);
      strides.push_back(0);
    }
    if (x.shape()[d] != 1) strides[place] += own[d];
  }
  const Shape shape = shape_of(distinct, sizes);
  if (shape == x.shape()) return {x, labels};
  return {rearrange(x, [&](const Tensor& from) { return strided_copy(from, shape, strides); }),
          distinct};
}

// With one axis for each group of labels.
Value grouped(const Term& term, std::initializer_list<Labels> groups, const Sizes& sizes) {
  Shape permutation, shape;
  for (const Labels& group : groups) {
    shape.push_back(element_count(shape_of(group, sizes)));
    for (const int label : group) {
      permutation.push_back(std::ranges::find(term.labels, label) - term.labels.begin());
    }
  }
  const bool in_order = std::ranges::is_sorted(permutation);
  return reshape(in_order ? term.value : transpose(term.value, permutation), shape);
}

// Sums over the labels that are not needed.
Term summed(Context& context, const Term& term, const Labels& needed, const Sizes& sizes) {
  const Labels kept = filtered(term.labels, needed, true);
  if (kept == term.labels) return term;
  const Value rows = grouped(term, {kept, filtered(term.labels, needed, false)}, sizes);
  return {reshape(reduce_sum(context, rows, Shape{1}), shape_of(kept, sizes)), kept};
}

Term contracted(Context& context, Term a, Term b, const Labels& needed, const Sizes& sizes) {
  a = summed(context, a, joined(needed, b.labels), sizes);
  b = summed(context, b, joined(needed, a.labels), sizes);
  const Labels shared = filtered(a.labels, b.labels, true);
  const Labels batch = filtered(shared, needed, true), inner = filtered(shared, needed, false);
  const Labels rows = filtered(a.labels, shared, false),
               columns = filtered(b.labels, shared, false);
  const Value left = grouped(a, {batch, rows, inner}, sizes);
  const Value right = grouped(b, {batch, inner, columns}, sizes);
  const Labels labels = joined(joined(batch, rows), columns);
  const Value product =
      inner.empty() ? multiply(context, left, right) : matmul(context, left, right);
  return {reshape(product, shape_of(labels, sizes)), labels};
}

Value einsum(Call& call) {
  const Equation equation = parse_equation(call);
  const Sizes& sizes = equation.sizes;
  std::vector<Term> rest;
  rest.reserve(equation.inputs.size());
  for (size_t i = 0; i < equation.inputs.size(); ++i) {
    rest.push_back(normalised(call[i], equation.inputs[i], sizes));
  }
  Term result = rest.front();
  rest.erase(rest.begin());
  while (!rest.empty()) {
    // The operand that brings the fewest new elements goes next, which avoids outer products.
    const auto next = std::ranges::min_element(rest, {}, [&](const Term& term) {
      const bool related = !filtered(term.labels, result.labels, true).empty();
      return std::pair(!related,
                       element_count(shape_of(filtered(term.labels, result.labels, false), sizes)));
    });
    const Term other = std::move(*next);
    rest.erase(next);
    Labels needed = equation.output;
    for (const Term& term : rest) needed = joined(needed, filtered(term.labels, needed, false));
    result = contracted(call.context, result, other, needed, sizes);
  }
  result = summed(call.context, result, equation.output, sizes);
  return reshape(grouped(result, {equation.output}, sizes), shape_of(equation.output, sizes));
}

}  // namespace

void add_einsum_kernels(KernelTable& table) { table.add("Einsum", einsum); }

}  // namespace ulpine
