#include "inputs/arguments.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/warnings.h"
#include "frontends/onnx/value_io.h"
#include "tensor/bundle.h"
#include "tensor/literal.h"
#include "tensor/npy.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

struct Parts {
  std::string name;
  std::string value;
};

bool is_file(std::string_view value) {
  std::error_code ignored;
  return value.starts_with('@') || fs::exists(value, ignored);
}

// Names, paths and literals may all hold '='.
Parts split_argument(const std::string& argument, const Slots& slots) {
  size_t length = slots.name_length_in(argument);
  if (length == 0 && !is_literal(argument) && !is_file(argument)) length = argument.find('=');
  if (length == 0 || length == std::string::npos) return {.value = argument};
  return {argument.substr(0, length), argument.substr(length + 1)};
}

fs::path path_in(std::string_view value) { return value.substr(value.starts_with('@') ? 1 : 0); }

bool means_literal(const std::string& value) {
  return is_literal(value) || (!is_file(value) && value.find('=') < value.find_first_of("/."));
}

bool is_polygraphy(const std::string& value) {
  std::error_code ignored;
  return extension_of(value) == ".json" ||
         (!is_literal(value) && fs::is_directory(path_in(value), ignored));
}

bool is_pb(const std::string& value) {
  return !means_literal(value) && extension_of(value) == ".pb";
}

Argument read_single(const std::string& value, const Type& type) {
  if (means_literal(value)) return {parse_literal(value, type.dtype), "the literal"};
  if (!is_file(value) && value.find_first_not_of("0123456789.+-e, []") == std::string::npos) {
    throw InputError(fmt::format("\"{}\" is neither a file nor a literal", value),
                     "a literal has a shape and a type, as in 2x2xf32=0 or i64=3");
  }
  return {read_value(path_in(value), type), path_in(value).string()};
}

class Binder {
 public:
  explicit Binder(const Slots& slots) : slots_(slots) {}

  void add_single(const ValueInfo& slot, const std::string& value) {
    const Argument argument = read_single(value, slot.type);
    for (Arguments& set : sets_) put(set, slot, argument);
  }

  void add_bundle(const std::string& name, const fs::path& path) {
    Bundle arrays = extension_of(path) == ".npz" ? read_npz(path) : read_safetensors(path);
    if (!name.empty()) {
      slots_.at(name);
      if (arrays.size() == 1) arrays.front().name = name;
      for (const NamedArray& array : arrays) offered_[path].insert(array.name);
      std::erase_if(arrays, [&](const NamedArray& array) { return array.name != name; });
      if (arrays.empty()) refuse("{} has no array \"{}\"", path.string(), name);
    }
    for (Arguments& set : sets_) put_all(set, arrays, path);
  }

  void add_polygraphy(const std::string& runner, const fs::path& path) {
    const std::vector<Bundle> iterations = read_polygraphy(path, runner);
    if (sets_.size() == 1) sets_.resize(iterations.size(), Arguments(sets_.front()));
    if (sets_.size() != iterations.size()) {
      refuse("{} has {} iterations, not {}", path.string(), iterations.size(), sets_.size());
    }
    for (size_t i = 0; i < sets_.size(); ++i) put_all(sets_[i], iterations[i], path);
  }

  // Says whether the file holds the name of a slot.
  bool add_by_own_name(const std::string& value) {
    const auto place = is_pb(value) ? place_named_in(path_in(value), slots_.infos) : std::nullopt;
    // A file that is given again is meant for another slot.
    if (!place || !placed_by_name_.insert(path_in(value)).second) return false;
    add_single(slots_.infos[*place], value);
    return true;
  }

  // A .npy file fills a slot with each of its arrays.
  void add_next(const std::string& value) {
    if (means_literal(value) || is_pb(value) || !is_file(value)) {
      return add_single(next_free(value), value);
    }
    const std::string path = path_in(value);
    const MappedFile file = map_file(path);
    const std::vector<std::string_view> arrays = split_npy(file.view(), path);
    for (size_t i = 0; i < arrays.size(); ++i) {
      const std::string origin =
          arrays.size() == 1 ? path
                             : fmt::format("array {} of {} in {}", i + 1, arrays.size(), path);
      const ValueInfo& slot = next_free(origin);
      const Argument argument{parse_npy(arrays[i], origin, slot.type.dtype), origin};
      for (Arguments& set : sets_) put(set, slot, argument);
    }
  }

  std::vector<Arguments> finish() {
    for (auto& [path, spare] : offered_) {
      if (used_[path].empty() && !spare.empty())
        naming(path.string(), [&] { slots_.at(*spare.begin()); });
      for (const std::string& name : used_[path]) spare.erase(name);
      if (spare.empty()) continue;
      warn("{} also holds \"{}\", which no {} of the model takes", path.string(),
           fmt::join(spare, "\", \""), slots_.role);
    }
    return std::move(sets_);
  }

 private:
  const ValueInfo& next_free(const std::string& value) {
    for (; filled_ < slots_.positional; ++filled_) {
      if (!sets_.front().contains(slots_.infos[filled_].name)) return slots_.infos[filled_];
    }
    refuse("{} is one too many: the model has {} {}s", value, slots_.positional, slots_.role);
  }

  void put(Arguments& set, const ValueInfo& slot, const Argument& argument) const {
    const auto [earlier, is_new] = set.emplace(slot.name, argument);
    if (is_new) return;
    refuse("{} \"{}\" is given twice, by {} and by {}", slots_.role, slot.name,
           earlier->second.origin, argument.origin);
  }

  // numpy.savez calls its unnamed arrays arr_0, arr_1, ...
  const ValueInfo* slot_for(const std::string& name) const {
    if (const ValueInfo* named = slots_.find(name)) return named;
    const std::string_view kind = std::string_view(name).substr(0, name.find('_'));
    const auto place = to_number<size_t>(std::string_view(name).substr(name.find('_') + 1));
    const bool is_numbered = (kind == "arr" || kind == slots_.role) && place;
    return is_numbered && *place < slots_.positional ? &slots_.infos[*place] : nullptr;
  }

  void put_all(Arguments& set, const Bundle& arrays, const fs::path& path) {
    for (const auto& [name, read] : arrays) {
      const ValueInfo* slot = slot_for(name);
      offered_[path].insert(name);
      if (slot == nullptr) continue;
      used_[path].insert(name);
      const std::string origin = fmt::format("\"{}\" in {}", name, path.string());
      put(set, *slot, {read(origin, slot->type.dtype), origin});
    }
  }

  const Slots& slots_;
  std::vector<Arguments> sets_{1};
  size_t filled_ = 0;  // no earlier slot is free
  std::set<fs::path> placed_by_name_;
  // The names of arrays, by their file.
  std::map<fs::path, std::set<std::string>> offered_;
  std::map<fs::path, std::set<std::string>> used_;
};

}  // namespace

const ValueInfo* Slots::find(std::string_view name) const {
  const auto place = places_.find(name);
  return place == places_.end() ? nullptr : &infos[place->second];
}

size_t Slots::name_length_in(std::string_view argument) const {
  for (size_t end = argument.rfind('='); end != std::string::npos && end > 0;
       end = argument.rfind('=', end - 1)) {
    if (places_.contains(argument.substr(0, end))) return end;
  }
  return 0;
}

const ValueInfo& Slots::at(std::string_view name) const {
  if (const ValueInfo* slot = find(name)) return *slot;
  std::vector<std::string> names;
  std::ranges::transform(infos, std::back_inserter(names), &ValueInfo::name);
  throw InputError(
      fmt::format("the model has no {} \"{}\"", role, name),
      names.empty() ? "" : fmt::format("did you mean \"{}\"?", nearest_match(name, names)));
}

bool is_bundle(const std::string& value) {
  return extension_of(value) == ".npz" || extension_of(value) == ".safetensors" ||
         is_polygraphy(value);
}

std::vector<Arguments> read_arguments(std::span<const std::string> arguments, const Slots& slots) {
  Binder binder(slots);
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    const auto [name, value] = split_argument(argument, slots);
    if (is_polygraphy(value)) {
      binder.add_polygraphy(name, path_in(value));
    } else if (is_bundle(value)) {
      binder.add_bundle(name, path_in(value));
    } else if (name.empty()) {
      if (!binder.add_by_own_name(value)) unnamed.push_back(value);
    } else {
      binder.add_single(slots.at(name), value);
    }
  }
  for (const std::string& value : unnamed) binder.add_next(value);
  return binder.finish();
}

}  // namespace ulpine
