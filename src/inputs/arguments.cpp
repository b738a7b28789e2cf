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
  size_t length = 0;
  for (const ValueInfo& info : slots.infos) {
    if (argument.starts_with(info.name + '=')) length = std::max(length, info.name.size());
  }
  if (length == 0 && !is_literal(argument) && !is_file(argument)) length = argument.find('=');
  if (length == 0 || length == std::string::npos) return {.value = argument};
  return {argument.substr(0, length), argument.substr(length + 1)};
}

fs::path path_in(std::string_view value) { return value.substr(value.starts_with('@') ? 1 : 0); }

bool means_literal(const std::string& value) {
  return is_literal(value) || (!is_file(value) && value.find('=') < value.find_first_of("/."));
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

  void add_npz(const std::string& name, const fs::path& path) {
    Bundle arrays = read_npz(path);
    if (!name.empty()) {
      find_slot(name, slots_);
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
      for (const std::string& name : used_[path]) spare.erase(name);
      if (spare.empty()) continue;
      warn("{} also holds \"{}\", which no {} of the model takes", path.string(),
           fmt::join(spare, "\", \""), slots_.role);
    }
    return std::move(sets_);
  }

 private:
  const ValueInfo& next_free(const std::string& value) const {
    for (const ValueInfo& slot : std::span(slots_.infos).first(slots_.positional)) {
      if (!sets_.front().contains(slot.name)) return slot;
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
    const auto named = std::ranges::find(slots_.infos, name, &ValueInfo::name);
    if (named != slots_.infos.end()) return &*named;
    for (size_t i = 0; i < slots_.positional; ++i) {
      if (name == fmt::format("arr_{}", i) || name == fmt::format("{}_{}", slots_.role, i)) {
        return &slots_.infos[i];
      }
    }
    return slots_.allow_extra_arrays ? nullptr : &find_slot(name, slots_);
  }

  void put_all(Arguments& set, const Bundle& arrays, const fs::path& path) {
    for (const auto& [name, npy] : arrays) {
      const ValueInfo* slot = naming(path.string(), [&] { return slot_for(name); });
      offered_[path].insert(name);
      if (slot == nullptr) continue;
      used_[path].insert(name);
      const std::string origin = fmt::format("\"{}\" in {}", name, path.string());
      put(set, *slot, {parse_npy(npy, origin, slot->type.dtype), origin});
    }
  }

  const Slots& slots_;
  std::vector<Arguments> sets_{1};
  std::set<fs::path> placed_by_name_;
  // The names of arrays, by their file.
  std::map<fs::path, std::set<std::string>> offered_;
  std::map<fs::path, std::set<std::string>> used_;
};

}  // namespace

const ValueInfo& find_slot(std::string_view name, const Slots& slots) {
  std::vector<std::string> names;
  for (const ValueInfo& info : slots.infos) {
    if (info.name == name) return info;
    names.push_back(info.name);
  }
  throw InputError(
      fmt::format("the model has no {} \"{}\"", slots.role, name),
      names.empty() ? "" : fmt::format("did you mean \"{}\"?", nearest_match(name, names)));
}

std::vector<Arguments> read_arguments(std::span<const std::string> arguments, const Slots& slots) {
  Binder binder(slots);
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    const auto [name, value] = split_argument(argument, slots);
    if (extension_of(value) == ".npz") {
      binder.add_npz(name, path_in(value));
    } else if (extension_of(value) == ".json") {
      binder.add_polygraphy(name, path_in(value));
    } else if (name.empty()) {
      if (!binder.add_by_own_name(value)) unnamed.push_back(value);
    } else {
      binder.add_single(find_slot(name, slots), value);
    }
  }
  for (const std::string& value : unnamed) binder.add_next(value);
  return binder.finish();
}

}  // namespace ulpine
