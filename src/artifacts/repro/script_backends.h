#pragma once

#include <string>
#include <vector>

#include "artifacts/repro/array_types.h"
#include "artifacts/repro/python_file.h"
#include "backend/description.h"
#include "ir/graph.h"

namespace ulpine::repro {

struct ScriptSubject {
  const Model& model;
  const BackendSpec& spec;
  const Description& description;
  const Types& types;
  int threads;
};

// Adds `run(inputs)`, which calls the compiler as the backend's worker does.
void add_backend(PythonFile& file, const ScriptSubject& subject);

}  // namespace ulpine::repro
