#include "judge/blame.h"

#include "backend/runner.h"
#include "base/error.h"
#include "inputs/dimension_clashes.h"

namespace ulpine {

void excuse_dimension_names(const Subject& subject, std::span<const Data> inputs,
                            const BackendSpec& backend,
                            const std::function<bool(const Subject&)>& passes) {
  const std::optional<std::string> clash = find_clash(subject, inputs);
  if (!clash || !passes(*without_dimension_names(subject))) return;
  throw InputError(fmt::format("{}, and {} fails only because of that", *clash, to_string(backend)),
                   "a name stands for one length: rename one of them in the model, or give inputs "
                   "in which they are equal");
}

void excuse_dimension_names(const Subject& subject, std::span<const Data> inputs,
                            const BackendSpec& backend, Runtime& runtime) {
  excuse_dimension_names(subject, inputs, backend, [&](const Subject& unnamed) {
    return observe(unnamed, inputs, backend, runtime.pool()).verdict == Verdict::ok;
  });
}

}  // namespace ulpine
