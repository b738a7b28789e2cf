#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "tensor/bundle.h"
#include "tensor/narrow_types.h"
#include "tensor/unused_bits.h"

namespace ulpine {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kLongestHeader = 100'000'000;  // the format's own limit
constexpr int kDeepestHeader = 3;

// As in "BF16", "U8" and "F8_E4M3", which is the type without infinity.
DType dtype_named(std::string name) {
  const std::string given = name;
  std::erase(name, '_');
  if (name == "F8E4M3") name += "FN";
  if (name == "F8E8M0") name += "FNU";
  if (name.starts_with('U')) name.insert(1, "I");
  const std::optional<DType> dtype = dtype_from_name(name);
  if (!dtype || (info(*dtype).bits < 8 && dtype != DType::boolean))
    refuse("its type {} is not supported", given);
  return *dtype;
}

struct Entry {
  std::string dtype;
  Shape shape;
  std::string_view bytes;

  Tensor read(const MappedFile& file) const {
    const DType type = dtype_named(dtype);
    const size_t needed = element_count(shape) * size_of(type);
    if (needed != bytes.size()) {
      refuse("{}{} needs {} bytes, but it has {}", name_of(type), describe(shape), needed,
             bytes.size());
    }
    const Tensor tensor(type, shape);
    file.move_out(bytes, tensor.bytes());
    clear_unused_bits(tensor);
    return tensor;
  }
};

Bundle parse(const MappedFile& file) {
  std::string_view rest = file.view();
  uint64_t length = 0;
  if (rest.size() >= sizeof length) std::memcpy(&length, rest.data(), sizeof length);
  if (length == 0 || length > kLongestHeader || length > rest.size() - sizeof length)
    refuse("it is not a safetensors file, or it is cut short");
  const std::string_view text = rest.substr(sizeof length, length);
  require_json_depth(text, kDeepestHeader);
  const Json header = Json::parse(text);
  rest.remove_prefix(sizeof length + length);
  Bundle arrays;
  for (const auto& [name, item] : header.get_ref<const Json::object_t&>()) {
    if (name == "__metadata__") continue;
    const auto [begin, end] = item.at("data_offsets").get<std::pair<uint64_t, uint64_t>>();
    if (begin > end || end > rest.size()) refuse("it is cut short in \"{}\"", name);
    const Entry entry{item.at("dtype").get<std::string>(), item.at("shape").get<Shape>(),
                      rest.substr(begin, end - begin)};
    arrays.push_back({name, [entry, file](std::string_view origin, DType wanted) {
                        return restore_narrow_type(naming(origin, [&] { return entry.read(file); }),
                                                   wanted);
                      }});
  }
  if (arrays.empty()) refuse("it holds no arrays");
  return arrays;
}

}  // namespace

Bundle read_safetensors(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  return naming(path.string(), [&] {
    try {
      return parse(file);
    } catch (const Json::exception&) {
      refuse("its header is not that of a safetensors file");
    }
  });
}

}  // namespace ulpine
