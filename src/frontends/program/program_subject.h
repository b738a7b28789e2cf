#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "frontends/program/language.h"
#include "ir/slice.h"
#include "process/worker_limits.h"

namespace ulpine {

class Tracer;

// The last output of a lowering: a text, with a line for each thing that a caller can see and that
// is no tensor's value.
inline constexpr std::string_view kEffects = "effects";

// What one eager run of a program showed.
struct Trace {
  int64_t number = 0;  // by which the tracer knows it
  const Language* language = nullptr;
  std::filesystem::path file;
  std::string source;  // empty for a binary file
  std::string job;     // JSON: how a worker is to load it
  std::vector<Data> inputs;
  std::vector<Data> eager;       // one for each output of the lowering
  std::vector<Node> statements;  // named by the user's file and line, without operands
  // For the inputs, outputs and values that can be tapped: the place of their statement, or -1.
  std::map<std::string, int64_t> makers;
  Names unlowered;               // why values are undecided
  Names leaks;                   // where computed numbers left the framework
  std::set<std::string> drawn;   // random values that are right whatever they are, such as a mask
  std::set<std::string> probed;  // gradients, which only a probe in the forward pass can show
  std::string dead_layer;  // the first that gives only zeros, and so hides what comes before it
  bool is_kernel_test = false;  // the backend runs other code than was traced
  bool is_made_up = false;      // it holds none of the user's values
};

// A program of a framework. Backends run its source, and the reference the lowering that a tracer
// made of one eager run of all its calls.
class ProgramSubject : public Subject {
 public:
  ProgramSubject(Model lowering, std::shared_ptr<Tracer> tracer, std::shared_ptr<const Trace> trace,
                 size_t nodes);

  const Trace& trace() const { return *trace_; }
  // For the worker's compile request. Throws Unsupported for a cut of the lowering.
  nlohmann::json job() const;
  // The outputs of an eager run in float64, in the declared types; nothing if it cannot run so.
  std::optional<std::vector<Data>> widened() const;

  // How many edits of that kind the tracer offers, and the program after some of them. Nothing if
  // that cannot run.
  size_t count_edits(std::string_view kind) const;
  std::optional<Slice> edited(std::string_view kind, std::span<const size_t> chosen) const;
  // How many edits, of it or of one made from it, gave nothing as eager mode crashed or hung.
  size_t lost_edits() const;
  // Writes repro.py, which uses only the framework, and runs it. `test` has the further keys of
  // that request. Gives the last lines that it printed, and whether it failed, if it was run.
  std::pair<std::string, std::optional<bool>> write_repro(const std::filesystem::path& folder,
                                                          nlohmann::json test) const;

  // Only its outputs can change. Further ones are the results of statements.
  SubjectPtr changed_to(Model model) const override;
  std::string file_name() const override;
  void save(const std::filesystem::path& path) const override;
  std::optional<std::string> bytes(size_t) const override { return {}; }
  std::string text() const override { return trace_->source; }
  std::vector<ValueInfo> declarations() const override { return {}; }

 private:
  std::shared_ptr<Tracer> tracer_;
  std::shared_ptr<const Trace> trace_;
  size_t nodes_;  // of the whole lowering
};

inline const ProgramSubject* as_program(const Subject& subject) {
  return dynamic_cast<const ProgramSubject*>(&subject);
}

struct TracerSetup {
  const Language* language = nullptr;
  std::vector<std::string> command;
  WorkerLimits limits;
  uint64_t seed = 0;  // for the random numbers that the file draws
  // For a program that takes inputs: chooses them, for a model that declares the same.
  std::function<std::vector<Data>(SubjectPtr)> inputs_for;
  bool measures = false;       // for `precision`
  std::string device = "cpu";  // of the backend, for a framework whose tensors have one
};

// These throw InputError for a program that does not run, and Unsupported for what we lack.
Slice load_program(const std::filesystem::path& path, const TracerSetup& setup);

// A program's first call as ONNX models that take its arguments and give what it returns.
struct ExportedProgram {
  Slice model;
  std::vector<Data> eager;
};
enum class Exporter : bool { frameworks, ours };
ExportedProgram export_program(const std::filesystem::path& path, const TracerSetup& setup,
                               Exporter exporter);

}  // namespace ulpine
