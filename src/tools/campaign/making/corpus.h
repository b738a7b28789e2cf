#pragma once

#include <string>
#include <vector>

#include "ir/subject.h"
#include "tools/generate/generate.h"

namespace ulpine {

// The models in and below a folder, of which tests take parts.
class Corpus {
 public:
  // Warns of models that it cannot use. Throws InputError if that leaves none.
  Corpus(const std::string& folder, const GenerateOptions& options);

  // From any thread.
  std::optional<Generated> draw(Random& random) const;
  std::string checksum() const;

 private:
  GenerateOptions options_;
  std::vector<SubjectPtr> models_;
};

}  // namespace ulpine
