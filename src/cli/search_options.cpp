#include "cli/search_options.h"

#include "cli/judging_options.h"
#include "cli/values.h"

namespace ulpine {
namespace {

constexpr uint64_t kMostRetries = 1000;

}  // namespace

std::vector<Option> search_options(SearchRequest& flags, OutputFlags& output,
                                   const std::vector<Option>& own) {
  std::vector<Option> of_model = model_options(flags, kDefaultBackend);
  of_model.front().help = "A .onnx or .onnxtxt file, a model folder, or a program";
  const Option retries{
      "--retries", "N",
      fmt::format("Run again this often, to notice a flaky failure. Default: {}", flags.retries),
      [&](const std::string& text) {
        flags.retries = static_cast<int>(parse_whole_number(text, 0, kMostRetries));
      }};
  return concatenated({worth_repeating(of_model, output.repeated),
                       own,
                       worth_repeating({retries}, output.repeated),
                       worth_repeating(judging_options(flags.judging), output.repeated),
                       {json_option(output.json)},
                       worth_repeating(limit_options(flags.limits), output.repeated)});
}

}  // namespace ulpine
