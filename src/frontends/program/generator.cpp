#include "frontends/program/generator.h"

#include "frontends/program/tracer.h"

namespace ulpine {

std::shared_ptr<Tracer> ProgramGenerator::idle_tracer(const TracerSetup& setup) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Tracer>>& tracers = tracers_[setup.command];
  for (const std::shared_ptr<Tracer>& tracer : tracers) {
    if (tracer.use_count() == 1) return tracer;
  }
  return tracers.emplace_back(std::make_shared<Tracer>(setup.command, setup.limits));
}

Slice ProgramGenerator::generate(const TracerSetup& setup, ProgramSize size, bool hasty,
                                 std::span<const int64_t> ancestors) {
  const std::shared_ptr<Tracer> tracer = idle_tracer(setup);
  tracer->ask({{"request", "forget"}});
  nlohmann::json request = {{"request", "generate"},   {"seed", setup.seed},
                            {"strands", size.strands}, {"steps", size.steps},
                            {"hasty", hasty},          {"device", setup.device}};
  for (const int64_t seed : ancestors) request["ancestors"].push_back(seed);
  return program_from(tracer, setup.language, tracer->ask(std::move(request)));
}

}  // namespace ulpine
