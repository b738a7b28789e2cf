#include "tools/programs/program_case.h"

#include <algorithm>

#include "backend/launch.h"
#include "base/error.h"
#include "process/installation.h"

namespace ulpine {

TracerSetup tracer_for(const Language& language, std::span<const BackendSpec> backends,
                       const Limits& limits, uint64_t seed) {
  const auto own = std::ranges::find_if(backends, [&](const BackendSpec& backend) {
    return backend.name == language.traced_by ||
           backend_kind(backend.name).dialect == language.package;
  });
  std::vector<std::string> command =
      python_command(own != backends.end() ? *own : parse_spec(language.traced_by));
  command.push_back(own_file("share/ulpine/workers/tracer.py"));
  command.emplace_back(language.name);
  TracerSetup setup{&language,
                    std::move(command),
                    {.timeout_seconds = limits.timeout_seconds,
                     .memory_bytes = limits.memory_bytes,
                     .threads = cores_of(limits)},
                    seed};
  if (own != backends.end() && own->options.contains("device"))
    setup.device = option_text(*own, "device");
  return setup;
}

std::vector<Data> module_inputs(SubjectPtr model, const std::string& source, InputOptions options,
                                size_t samples, uint64_t seed) {
  const auto stored = std::filesystem::path(source).replace_extension(".npz");
  if (options.values.empty() && options.shapes.empty() && exists(stored)) options.values = {stored};
  const std::vector<GivenInputs> sets = bind_inputs(model, source, options);
  if (sets.size() > 1 || samples > 1)
    refuse("{} is a program, which takes one set of inputs; --seed draws others", source);
  return generate_inputs(model->model(), sets.front(), seed);
}

Case case_of_program(const Slice& program, std::vector<BackendSpec> backends, uint64_t seed) {
  // A second run would start afresh; a program lists its own calls.
  return {.subject = program.subject,
          .samples = {sample_of(program.subject->model(), program.inputs)},
          .backends = std::move(backends),
          .judging = {.seed = seed, .runs_twice = as_program(*program.subject) == nullptr}};
}

}  // namespace ulpine
