#include "tools/campaign/making/corpus.h"

#include "base/error.h"
#include "base/seal.h"
#include "base/warnings.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/model_folder.h"
#include "frontends/onnx/onnx_subject.h"
#include "judge/folders/find_models.h"

namespace ulpine {

Corpus::Corpus(const std::string& folder, const GenerateOptions& options) : options_(options) {
  if (std::error_code absent; !std::filesystem::is_directory(folder, absent))
    refuse("the corpus {} is no folder", folder);
  const std::vector<std::string> sources = find_models({&folder, 1});
  std::string first_cause;
  for (const std::string& source : sources) {
    try {
      SubjectPtr subject = load_subject(model_file(source));
      Random random(0);
      if (!generate_from_part(subject->model(), random, options))
        refuse("{} has no part that the generator can vary", source);
      models_.push_back(std::move(subject));
    } catch (const std::runtime_error& error) {
      if (first_cause.empty()) first_cause = error.what();
    }
  }
  if (models_.empty()) refuse("the corpus has no model to use: {}", first_cause);
  if (models_.size() < sources.size()) {
    warn("{} of the corpus's {} models are left out, the first as {}",
         sources.size() - models_.size(), sources.size(), first_cause);
  }
}

std::optional<Generated> Corpus::draw(Random& random) const {
  const Subject& chosen = *models_[random.between(0, std::ssize(models_) - 1)];
  return generate_from_part(chosen.model(), random, options_);
}

std::string Corpus::checksum() const {
  std::string all;
  for (const SubjectPtr& subject : models_)
    all += fmt::format("{} ", fingerprint(subject->model()));
  return checksum_text(all);
}

}  // namespace ulpine
