#include "judge/folders/find_models.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/warnings.h"
#include "frontends/onnx/model_folder.h"
#include "judge/folders/case_io.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Paths = std::set<fs::path>;
using Words = std::vector<std::string>;

constexpr size_t kMostNamed = 20;

bool is_folder(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable);
}

bool path_exists(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

bool is_model_file(const fs::path& path) {
  return extension_of(path) == ".onnx" || extension_of(path) == ".onnxtxt";
}

bool marks_model_folder(const fs::path& path) {
  const std::string stem = lowercase(path.stem().string());
  return stem == "test_data_set_0" || stem == "input_0" || (stem == "model" && is_model_file(path));
}

Paths entries_of(const fs::path& folder, std::error_code& error) {
  Paths entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with('.')) entries.insert(entry.path());
  }
  return entries;
}

// Empty if it has none, or several that could be it.
fs::path own_model(const fs::path& folder) {
  try {
    return model_file(folder);
  } catch (const InputError&) {
    return {};
  }
}

bool was_filled_by_ulpine(const fs::path& folder) { return path_exists(folder / ".ulpine-files"); }

// Seeds of a mutant and a compiler's IR, which are no models of the user's.
bool is_part_of_parent(const fs::path& folder) {
  return (folder.filename() == "lineage" && is_saved_case(folder.parent_path())) ||
         (folder.filename() == "ir" && was_filled_by_ulpine(folder.parent_path()));
}

// Whether it is named PREFIX_N.
bool is_numbered(const fs::path& path, std::string_view prefix) {
  const std::string stem = lowercase(path.stem().string());
  return stem.starts_with(prefix) && stem.size() > prefix.size() &&
         stem.find_first_not_of("0123456789_", prefix.size()) == std::string::npos;
}

bool looks_like_data(const fs::path& path) {
  static const std::set<std::string> kExtensions = {".npy", ".npz", ".pb", ".pkl", ".pickle"};
  const std::string name = lowercase(path.filename().string());
  if (is_folder(path)) return name.starts_with("test_data");
  if (kExtensions.contains(extension_of(path))) return true;
  const bool code = extension_of(path) == ".py" || name.find(".onnx") != std::string::npos;
  return !code && (name.starts_with("input") || name.starts_with("output"));
}

bool is_stored_value(const fs::path& path, bool in_saved_case) {
  if (extension_of(path) != ".npy" && extension_of(path) != ".pb") return false;
  const auto begins = [&](std::string_view prefix) { return is_numbered(path, prefix); };
  // A saved case also holds the outputs that were given, and the arrays of its repro.py.
  static const Words kOurs = {"got_", "argument_", "weight_", "expected_", "band_"};
  if (in_saved_case && std::ranges::any_of(kOurs, begins)) return true;
  return (begins("input_") || begins("output_")) &&
         std::ranges::count(path.stem().string(), '_') == 1;
}

// Sorts what lies below folders into models to take, and files that will not be read.
class Survey {
 public:
  explicit Survey(OtherModels others) : others_(others) {}

  void add(const std::string& argument) {
    const size_t before = models.size();
    visited_.clear();
    if (is_folder(argument)) visit(argument, Place::top, false);
    if (models.size() == before) models.push_back(argument);
  }

  void add_model_folder(const fs::path& folder) { visit(folder, Place::top, true); }

  void warn_of_unread(std::span<const std::string> values) {
    const auto is_given = [&](const std::string& file) {
      return std::ranges::any_of(values, [&](const auto& value) { return gives(value, file); });
    };
    std::erase_if(unread_data_, is_given);
    std::erase_if(unread_models_, is_given);
    if (!unread_models_.empty()) {
      warn("left out: {}; name a model to take it", first_few(unread_models_));
    }
    if (unread_data_.empty()) return;
    const bool pickles = std::ranges::any_of(unread_data_, [](const fs::path& file) {
      return extension_of(file) == ".pkl" || extension_of(file) == ".pickle";
    });
    warn("not read: {}; a model folder's data is input_N and output_N, as .npy or .pb{}",
         first_few(unread_data_),
         pickles ? ". A pickle can run code, so it is never loaded. If you trust NNSmith's "
                   "oracle.pkl, write numpy.savez(\"x.npz\", **pickle.load(open(\"oracle.pkl\", "
                   "\"rb\"))[\"input\"]) and give --input x.npz; likewise \"output\" for --got"
                 : "; give any other file with --input or --got");
  }

  Words models;

 private:
  enum class Place : uint8_t { top, below_model_folder, left_out };

  static std::string first_few(std::span<const std::string> files) {
    const size_t shown = std::min(files.size(), kMostNamed);
    const std::string list = fmt::format("{}", fmt::join(files.first(shown), ", "));
    return shown == files.size() ? list : fmt::format("{} and {} more", list, files.size() - shown);
  }

  // The file's path may follow a name, a literal's type, or one of IREE's marks.
  static bool gives(std::string_view value, const fs::path& file) {
    std::error_code absent;
    while (!fs::equivalent(value, file, absent)) {
      const size_t mark = value.find_first_of("=@+*");
      if (mark == std::string_view::npos) return false;
      value.remove_prefix(mark + 1);
    }
    return true;
  }

  void take(const fs::path& model, Place place) {
    (place == Place::left_out ? unread_models_ : models).push_back(model);
  }

  void visit(const fs::path& folder, Place place, bool is_model_folder) {
    std::error_code error;
    if (!visited_.insert(fs::weakly_canonical(folder, error)).second) return;  // links may loop
    const Paths entries = entries_of(folder, error);
    // A folder that cannot be read must not pass for an empty one.
    if (error) return take(folder, place);
    // What -o wrote inside a model folder was made from that model.
    if (place != Place::top && (is_saved_case(folder) || was_filled_by_ulpine(folder))) {
      place = Place::left_out;
    }
    const bool has_models = std::ranges::any_of(entries, is_model_file);
    is_model_folder =
        has_models && (is_model_folder || std::ranges::any_of(entries, marks_model_folder));
    if (has_models && place != Place::left_out) {
      note_data(entries, is_model_folder, is_saved_case(folder));
    }
    const fs::path own = is_model_folder ? own_model(folder) : fs::path();
    if (is_model_folder) {
      take(folder, place);
      if (own.empty()) return;  // it will be refused
      if (place == Place::top) place = Place::below_model_folder;
      if (others_ == OtherModels::named) place = Place::left_out;
    }
    for (const fs::path& entry : entries) {
      if (is_folder(entry)) {
        if (!is_part_of_parent(entry)) visit(entry, place, false);
      } else if (is_model_file(entry) && entry != own) {
        const fs::path binary = fs::path(entry).replace_extension(".onnx");
        if (entry == binary || !entries.contains(binary)) take(entry, place);
      }
    }
  }

  void note_data(const Paths& entries, bool is_model_folder, bool saved) {
    for (const fs::path& entry : entries) {
      if (is_model_folder && is_folder(entry) && is_numbered(entry, "test_data_set_")) {
        std::error_code refused_later;
        note_data(entries_of(entry, refused_later), true, saved);
      } else if (looks_like_data(entry) && !(is_model_folder && is_stored_value(entry, saved))) {
        unread_data_.push_back(entry);
      }
    }
  }

  OtherModels others_;
  Paths visited_;
  Words unread_models_;
  Words unread_data_;
};

Survey survey_of(std::span<const std::string> arguments, OtherModels others) {
  Survey survey(others);
  for (const std::string& argument : arguments) survey.add(argument);
  return survey;
}

}  // namespace

std::vector<std::string> find_models(std::span<const std::string> arguments) {
  return survey_of(arguments, OtherModels::taken).models;
}

std::vector<std::string> choose_models(std::span<const std::string> arguments, OtherModels others,
                                       std::span<const std::string> values) {
  Survey survey = survey_of(arguments, others);
  survey.warn_of_unread(values);
  return std::move(survey.models);
}

void name_unread_files(const std::string& source, std::span<const std::string> values) {
  if (!is_folder(source) || own_model(source).empty()) return;
  Survey survey(OtherModels::named);
  survey.add_model_folder(source);
  survey.warn_of_unread(values);
}

std::string model_name(const std::string& source) {
  fs::path path = fs::absolute(source.empty() ? "." : source).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return is_folder(path) ? path.filename() : path.stem();
}

}  // namespace ulpine
