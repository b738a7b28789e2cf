#pragma once

#include <span>
#include <string>
#include <vector>

namespace ulpine {

// A file stands for itself. A folder stands for its own model, if it is a model folder, and for the
// other models in and below it, sorted by path. If there are none it stands for itself, and is
// refused when it is loaded.
std::vector<std::string> find_models(std::span<const std::string> arguments);

// What becomes of a model folder's other models. They are only named where the command holds
// outputs, which belong to one model.
enum class OtherModels : bool { taken, named };

// The same, with a warning that names the models and data files that will not be read. `values` are
// the command's "[NAME=]VALUE" arguments, whose files will be.
std::vector<std::string> choose_models(std::span<const std::string> arguments, OtherModels others,
                                       std::span<const std::string> values);

// Those warnings, for a verb that takes one model.
void name_unread_files(const std::string& source, std::span<const std::string> values);

// A file's name without its extension, or a folder's name.
std::string model_name(const std::string& source);

}  // namespace ulpine
