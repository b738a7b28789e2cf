#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "tools/campaign/attempt.h"
#include "tools/campaign/store/store.h"
#include "tools/reduce/reduce.h"

// Telling faults apart. A failure has a signature before it is reduced, and the id of a finding
// afterwards. Stores keep both, so neither may change.
namespace ulpine {

// The finding that each signature led to.
using KnownSignatures = std::map<std::string, std::string>;

// An error is known by its words.
std::string error_signature(const Case& test_case, const BackendTrial& failure);
// Any other failure of a model must first be traced to its nodes, and
// `before_run` is called before each run that this takes. `is_old` is as for an Examiner.
std::string signature_of(const Attempt& failed, const KnownSignatures& known, Runtime& runtime,
                         const std::function<void()>& before_run,
                         const decltype(Examiner::is_old)& is_old = {});
// That of a failure which needs all of the reduced model. Only a kernel's fault has one.
std::optional<std::string> kernel_signature(const Reduction& reduction);

// A program's failure has one only as it is reduced: what is wrong, and the operators that are
// left.
std::string program_signature(const Reduction& reduction);
// The operators of each known one in which the same is wrong.
std::vector<Names> known_programs_like(const Attempt& failed, const KnownSignatures& known);

// Of the text that tells its fault from others.
std::string finding_id(std::string_view key);
// Sorted, and each once.
std::vector<std::string> ops_of(const Model& model);

// All but when it was found.
Finding finding_for(const Reduction& reduction);

}  // namespace ulpine
