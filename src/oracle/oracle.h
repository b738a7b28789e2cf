#pragma once

#include <memory>
#include <span>
#include <vector>

#include "oracle/acceptance.h"
#include "oracle/judgement.h"
#include "reference/rules.h"
#include "reference/settings.h"

namespace ulpine {

struct OracleSettings {
  uint64_t seed = 0;
  Leeway leeway;
  double max_undecided = 0.1;  // the share of an output past which it is inconclusive
  Fallback fallback;
  Rules rules;
  // Where shadows are costly, call a result wrong once a few find much of it very far out. That
  // is enough to steer a search, but no proof: Judgement::provisional tells the two apart.
  bool hasty = false;
  std::vector<std::string> rounded_inputs;  // as Context::rounded_inputs
};

// Judges outputs of one model on one set of inputs. Shadow runs are made when first needed and
// kept, so several backends share them. For one thread at a time; the model must outlive it.
// Throws as run_reference does.
class Oracle {
 public:
  Oracle(const Model& model, std::vector<Data> inputs, OracleSettings settings);
  ~Oracle();

  // Makes the first run, which every judgement needs. Call it while the backend is at work.
  void prepare();

  // `got` follows model.graph.outputs. It passes if it follows any fair reading, by any
  // KnownMethod unless the leeway is strict.
  Judgement judge(std::span<const Data> got);

  // Whether two results differ by more than the rounding of both explains.
  Judgement compare(std::span<const Data> got, std::span<const Data> other);

  // For each output, what the last stage accepts: all that judge() calls wrong lies outside it.
  // With `other`, the same for compare(). If the specification has several readings here, this is
  // for the one nearest to `got`, or else for the first.
  std::vector<Acceptance> accepted(std::span<const Data> other = {},
                                   std::span<const Data> got = {});

 private:
  struct Stages;
  Judgement by_known_methods(Judgement direct, std::span<const Data> got,
                             std::span<const Data> other);

  std::unique_ptr<Stages> stages_;
};

// The bytes of tensors that prepare() holds at its peak, from the shapes that these inputs imply.
size_t estimate_memory(const Model& model, std::span<const Data> inputs);
// The same for the reference alone.
size_t estimate_plain_memory(const Model& model, std::span<const Data> inputs);

}  // namespace ulpine
