#pragma once

#include <span>
#include <string>
#include <vector>

#include "frontends/program/program_subject.h"
#include "judge/case.h"
#include "judge/runtime.h"

// From a program's file to a Case.
namespace ulpine {

// The Python of the first backend that has the framework traces too.
TracerSetup tracer_for(const Language& language, std::span<const BackendSpec> backends,
                       const Limits& limits, uint64_t seed);

// For a program that takes inputs: those of NAME.npz beside it, unless others are asked for.
std::vector<Data> module_inputs(SubjectPtr model, const std::string& source, InputOptions options,
                                size_t samples, uint64_t seed);

Case case_of_program(const Slice& program, std::vector<BackendSpec> backends, uint64_t seed);

}  // namespace ulpine
