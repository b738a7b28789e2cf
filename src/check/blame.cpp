#include "check/blame.h"

#include "backend/runner.h"
#include "base/error.h"
#include "graph/dimension_clashes.h"

namespace ulpine {

void excuse_dimension_names(const Model& model, std::span<const Data> inputs,
                            const BackendSpec& backend,
                            const std::function<bool(const Model&)>& passes) {
  const std::optional<std::string> clash = find_clash(model, inputs);
  if (!clash || !passes(without_dimension_names(model))) return;
  throw InputError(fmt::format("{}, and {} fails only because of that", *clash, to_string(backend)),
                   "a name stands for one length: rename one of them in the model, or give inputs "
                   "in which they are equal");
}

void excuse_dimension_names(const Model& model, std::span<const Data> inputs,
                            const BackendSpec& backend, Harness& harness) {
  excuse_dimension_names(model, inputs, backend, [&](const Model& unnamed) {
    return Runner(harness.pool(), backend, unnamed).run(inputs).verdict == Verdict::ok;
  });
}

}  // namespace ulpine
