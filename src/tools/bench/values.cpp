#include "tools/bench/values.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/warnings.h"
#include "frontends/onnx/model_folder.h"
#include "tensor/literal.h"
#include "tensor/npy.h"
#include "tools/bench/fetch/fetch.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

class Localiser {
 public:
  Localiser(std::string_view prefix, const fs::path& base, const fs::path& scratch,
            const TransferLimits& limits, bool alone)
      : prefix_(prefix), base_(base), scratch_(scratch), limits_(limits), alone_(alone) {}

  // `name` is "NAME=" or empty.
  void add(const std::string& value, const std::string& name = {}) {
    const size_t equals = value.find('=');
    const bool names_file = is_url(value) || value.find_first_of("@+*") == 0 || exists(value);
    if (value == kIgnoredOutput) return values.push_back(name + value);
    if (is_literal(value)) {
      const bool raw = equals != std::string::npos && value[equals + 1] == '@';
      return values.push_back(
          name +
          (raw ? value.substr(0, equals + 2) + local(value.substr(equals + 2)).string() : value));
    }
    if (!names_file && name.empty() && equals < value.find(kDigestMark)) {
      return add(value.substr(equals + 1), value.substr(0, equals + 1));
    }
    // read_arguments() says what is wrong with it.
    if (!names_file && value.find_first_not_of("0123456789.+-e, []") == std::string::npos) {
      return values.push_back(name + value);
    }
    add_file(value, name);
  }

  void warn_of_unread_arrays() const {
    for (const auto& [path, arrays] : arrays_) {
      if (arrays.taken >= arrays.count) continue;
      warn("only {} of the {} arrays in {} are read; +FILE takes the next, and *FILE the rest",
           arrays.taken, arrays.count, path.string());
    }
  }

  std::vector<std::string> values;

 private:
  bool exists(const std::string& value) const {
    std::error_code unreadable;
    return fs::exists(base_ / shown_location(value), unreadable);
  }

  fs::path local(std::string_view location) const { return fetch(location, base_, limits_); }

  void add_file(const std::string& value, const std::string& name) {
    const char mode = value.find_first_of("@+*") == 0 ? value.front() : '\0';
    const std::string location = value.substr(mode == '\0' ? 0 : 1);
    const fs::path path = local(location);
    if (mode == '+' || mode == '*') return add_further_arrays(path, mode == '*', name);
    std::error_code unreadable;
    if (!fs::is_directory(path, unreadable)) {
      if (extension_of(path) == ".npy" && fs::is_regular_file(path, unreadable) && !alone_) {
        arrays_.erase(path);
        return add_further_arrays(path, false, name);
      }
      return values.push_back(name + '@' + path.string());
    }
    const std::vector<fs::path> files = numbered_files(path, prefix_);
    if (files.empty()) refuse("{} holds no {}_0.npy", shown_location(location), prefix_);
    for (const fs::path& file : files) values.push_back(name + '@' + file.string());
  }

  // IREE reads the next array of a file for "+", and all that are left for "*".
  void add_further_arrays(const fs::path& path, bool all, const std::string& name) {
    const MappedFile file = map_file(path);
    const std::vector<std::string_view> arrays = split_npy(file.view(), path.string());
    auto& [taken, count] = arrays_[path];
    count = arrays.size();
    if (!all && taken == count) refuse("{} holds only {} arrays", path.string(), count);
    for (const size_t end = all ? count : taken + 1; taken < end; ++taken) {
      const fs::path copy = scratch_ / fmt::format("{}_{}.npy", prefix_, values.size());
      if (count > 1) write_file(copy, arrays[taken]);
      values.push_back(name + '@' + (count > 1 ? copy : path).string());
    }
  }

  struct Arrays {
    size_t taken = 0;
    size_t count = 0;
  };

  std::string_view prefix_;
  const fs::path& base_;
  const fs::path& scratch_;
  const TransferLimits& limits_;
  bool alone_;  // the only value is passed on whole, to fill a slot with each of its arrays
  std::map<fs::path, Arrays> arrays_;
};

}  // namespace

std::vector<std::string> local_values(std::span<const std::string> values, std::string_view prefix,
                                      const fs::path& base, const fs::path& scratch,
                                      const TransferLimits& limits) {
  Localiser localiser(prefix, base, scratch, limits, values.size() == 1);
  for (const std::string& value : values) localiser.add(value);
  localiser.warn_of_unread_arrays();
  return std::move(localiser.values);
}

}  // namespace ulpine
