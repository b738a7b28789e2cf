#include "tools/precision/load_measured.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "frontends/onnx/model_folder.h"
#include "frontends/onnx/onnx_subject.h"
#include "inputs/arguments.h"
#include "ir/types.h"
#include "judge/folders/find_models.h"
#include "tools/precision/operator_model.h"
#include "tools/precision/retype.h"

namespace ulpine::precision {
namespace {

namespace fs = std::filesystem;

// Over the whole of a type, any sum overflows or cancels, which says nothing of its kernel.
constexpr Interval kUsualForSums{-64, 64};
// Its scores, which are sums of products, then stay within those.
constexpr Interval kUsualForAttention{-4, 4};

struct Source {
  Model model;
  Intervals intervals;
  GivenInputs given;
  GivenInputs examples;  // for the inputs that are neither given nor searched
};

Source from_operator(const Spelling& spelling, std::optional<DType> dtype,
                     const TargetOptions& options) {
  if (!options.inputs.dims.empty()) refuse("--dim is for a model; an operator takes --shape");
  std::vector<std::string> shapes = options.inputs.shapes;
  OperatorModel built = operator_model(spelling, options.attributes, shapes);
  GivenInputs given;
  if (!options.inputs.values.empty()) {
    std::vector<ValueInfo> operands = built.model.graph.inputs;
    for (ValueInfo& operand : operands) operand.type = {dtype.value_or(DType::f32)};
    const Slots slots{"input", operands, operands.size()};
    const std::vector<Arguments> sets = read_arguments(options.inputs.values, slots);
    for (const auto& [name, argument] : sets.front()) {
      const Tensor& value = argument.value.tensor;
      if (!value || !is_float(value.dtype())) refuse("{} does not hold floats", argument.origin);
      given.values[name] = convert(value, dtype.value_or(DType::f32));
      shapes.push_back(fmt::format("{}={}", name, describe(value.shape())));
    }
    built = operator_model(spelling, options.attributes, shapes);
  }
  return {std::move(built.model), std::move(built.intervals), std::move(given)};
}

Source from_model(const std::string& path, const TargetOptions& options) {
  if (!options.attributes.empty()) refuse("--attr is for an operator, and {} is a model", path);
  if (options.backward) refuse("--backward is for an operator, and {} is a model", path);
  name_unread_files(path, options.inputs.values);
  SubjectPtr subject = load_subject(model_file(path));
  InputOptions inputs = options.inputs;
  for (std::string& shape : inputs.shapes) {
    const auto& ports = subject->graph().inputs;
    if (shape.find('=') == shape.npos && ports.size() == 1) shape.insert(0, ports[0].name + "=");
  }
  GivenInputs given = bind_inputs(subject, path, inputs).front();
  return {.model = subject->model(), .given = std::move(given)};
}

bool is_mask(const Tensor& example) {
  return !std::ranges::all_of(example.to_doubles(), [](double x) { return std::isfinite(x); });
}

Source from_program(const std::string& path, std::optional<DType> dtype,
                    const TargetOptions& options) {
  if (dtype || options.backward || !options.attributes.empty() || !options.inputs.shapes.empty() ||
      !options.inputs.dims.empty()) {
    throw InputError(
        fmt::format("{} cannot go with --dtype, --shape, --dim, --attr or --backward", path),
        "its inputs() decides the types and shapes, and requires_grad the gradients");
  }
  SubjectPtr subject = options.program.subject;
  Source source{.model = subject->model(),
                .given = bind_inputs(subject, path, options.inputs).front()};
  Graph& graph = source.model.graph;
  graph.outputs.pop_back();  // its effects, which `check` judges
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Data& example = options.program.inputs[i];
    GivenInputs& home = is_mask(example.tensor) ? source.given : source.examples;
    home.values.try_emplace(graph.inputs[i].name, example);
  }
  return source;
}

// That of its first float input, or else of its first float output.
DType float_type_of(const Graph& graph) {
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const auto& [name, type] : *ports) {
      if (is_measured(type.dtype) || type.dtype == DType::f64) return type.dtype;
    }
  }
  return DType::f32;
}

// "[NAME=]LOW:HIGH", or one number. Those without a name come under "".
Intervals read_ranges(std::span<const std::string> texts, const Graph& graph) {
  Intervals ranges;
  for (const std::string_view text : texts) {
    naming(fmt::format("--range {}", text), [&] {
      const size_t sign = text.rfind('=');
      const std::string name(sign == text.npos ? "" : text.substr(0, sign));
      std::string bounds(text.substr(sign + 1));
      std::ranges::replace(bounds, ':', ' ');
      const std::vector<double> ends = read_numbers(bounds);
      const size_t wanted = text.find_first_of(":,", sign + 1) == text.npos ? 1 : 2;
      if (ends.size() != wanted || ends.front() > ends.back())
        refuse("it is not LOW:HIGH, such as -8:8");
      if (!name.empty() && !is_measured(Slots("input", graph.inputs, 0).at(name).type.dtype)) {
        refuse("that input is not float16, bfloat16, float32 or float8");
      }
      ranges[name] = {ends.front(), ends.back()};
    });
  }
  return ranges;
}

void set_domain(SubjectInput& input, DType dtype, Interval interval) {
  input.domain = Domain(dtype, interval);
  if (input.domain.size() < 1) {
    refuse("{} has no finite number from {} to {}, for \"{}\"", name_of(dtype), interval.low,
           interval.high, input.name);
  }
}

Interval common_part(Interval a, Interval b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

// Gives the names of those whose range the user chose.
std::vector<std::string> add_inputs(MeasuredModel& target, const Source& source,
                                    std::span<const Data> usual, const Intervals& ranges) {
  std::vector<std::string> chosen;
  for (size_t i = 0; i < usual.size(); ++i) {
    const auto& [name, type] = target.model.graph.inputs[i];
    SubjectInput& input =
        target.inputs.emplace_back(SubjectInput{name, usual[i].tensor.shape(), usual[i]});
    if (!is_measured(type.dtype) || usual[i].tensor.size() == 0) continue;
    input.held = convert(usual[i].tensor, type.dtype);
    if (source.given.values.contains(name) && !ranges.contains(name)) continue;
    Interval interval = source.intervals.contains(name) ? source.intervals.at(name) : Interval();
    if (ranges.contains(name)) {
      interval = ranges.at(name);
      chosen.push_back(name);
    } else if (ranges.contains("") && interval.low != interval.high) {
      const Interval both = common_part(interval, ranges.at(""));
      if (both.low <= both.high) interval = both;
      chosen.push_back(name);
    }
    set_domain(input, type.dtype, interval);
    input.held = {};
    if (interval.low == interval.high) {
      input.held = Tensor::from_doubles(type.dtype, {}, std::array{input.domain.low()});
    }
  }
  return chosen;
}

}  // namespace

bool names_operator(const std::string& source) {
  std::error_code ignored;
  if (source.find('/') != source.npos || extension_of(source).starts_with(".onnx") ||
      extension_of(source) == ".py")
    return false;
  if (fs::is_regular_file(source, ignored)) return false;
  return !fs::exists(source, ignored) || read_operator(source);
}

MeasuredModel load_measured(const std::string& name, std::optional<DType> dtype,
                            const TargetOptions& options) {
  MeasuredModel target{.name = name, .is_operator = names_operator(name)};
  Source source;
  if (target.is_operator) {
    const auto is_axis = [](const std::string& text) {
      return mentions(text, {"dim", "axis", "axes"});
    };
    std::optional<Spelling> spelling =
        read_operator(name, std::ranges::any_of(options.attributes, is_axis));
    if (!spelling) refuse_operator(name);
    target.name = spelling->op;
    target.backward = spelling->backward |= options.backward;
    source = from_operator(*spelling, dtype, options);
  } else if (options.program.subject) {
    target.program = options.program.subject;
    source = from_program(name, dtype, options);
  } else {
    source = from_model(name, options);
  }
  naming(target.name, [&] {
    const DType own = float_type_of(source.model.graph);
    target.dtype = dtype.value_or(own);
    GivenInputs known = source.given;
    known.values.merge(source.examples.values);
    const std::vector<Data> usual = generate_inputs(source.model, known, 0);
    target.model = retyped(source.model, own, target.dtype);
    const auto measured = [](const ValueInfo& port) {
      return is_measured(port.type.dtype) && !port.type.sequence;
    };
    if (std::ranges::none_of(target.model.graph.outputs, measured)) {
      refuse("it gives no tensor of float16, bfloat16, float32 or float8");
    }
    const Intervals ranges = read_ranges(options.ranges, target.model.graph);
    const auto chosen = add_inputs(target, source, usual, ranges);
    if (ranges.contains("") && chosen.empty()) {
      throw InputError("--range has nothing to search: every input is held at a given value",
                       "name the input to free it, as in --range NAME=-1:1");
    }
    choose_stacking(target, options.alone);
    for (SubjectInput& input : target.inputs) {
      if (target.pointwise() || !input.searched() || std::ranges::count(chosen, input.name) != 0)
        continue;
      set_domain(input, input.domain.grid.dtype(),
                 common_part({input.domain.low(), input.domain.high()},
                             target.name == "Attention" ? kUsualForAttention : kUsualForSums));
    }
  });
  return target;
}

}  // namespace ulpine::precision
