#include <algorithm>
#include <cstring>
#include <fstream>
#include <functional>
#include <tuple>
#include <unordered_set>

#include "base/error.h"
#include "base/random.h"
#include "frontends/onnx/annotations.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/model_io.h"
#include "frontends/onnx/proto/proto.h"
#include "frontends/onnx/proto/wire.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestMessage = (size_t{1} << 31) - 1;
constexpr size_t kSmallestExternal = 512;
constexpr size_t kSmallestMapped = 65536;
constexpr size_t kPage = 4096;
constexpr size_t kCacheLine = 64;

std::string_view bytes_of(const Tensor& tensor) {
  return {tensor.data<char>(), tensor.byte_size()};
}

void annotate(const Model& model, std::span<const ValueInfo> annotations, onnx::ModelProto& proto) {
  if (annotations.empty()) return;
  std::unordered_set<std::string_view> bare;
  for (const Node& node : model.graph.nodes) bare.insert(node.outputs.begin(), node.outputs.end());
  auto& infos = *proto.mutable_graph()->mutable_value_info();
  for (const onnx::ValueInfoProto& info : infos) bare.erase(info.name());
  for (const auto& [name, type] : annotations) {
    if (!bare.contains(name)) continue;
    onnx::ValueInfoProto& info = *infos.Add();
    info.set_name(name);
    *info.mutable_type() = export_type(type);
  }
}

uint64_t hash_bytes(uint64_t hash, std::string_view bytes) {
  hash = mix(hash, bytes.size());
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(sizeof word, bytes.size() - at));
    hash = mix(hash, word);
  }
  return hash;
}

uint64_t hash_tensor(uint64_t hash, const Tensor& tensor) {
  return hash_bytes(hash_bytes(hash, describe(tensor)), bytes_of(packed(tensor)));
}

size_t size_with_elements(const Model& model) {
  constexpr size_t kLongerPrefixes = 64;
  size_t elements = 0;
  const onnx::ModelProto bare = export_model(model, [&](const Tensor& tensor, onnx::TensorProto&) {
    elements += tensor.byte_size() + kLongerPrefixes;
  });
  return bare.ByteSizeLong() + elements;
}

// The main graph's initializers go from their tensors to the file, never through a message.
void write_whole(const Model& model, const std::function<void(std::string_view)>& write) {
  const std::vector<Initializer>& initializers = model.graph.initializers;
  size_t skipped = 0;
  onnx::ModelProto proto = export_model(model, [&](const Tensor& tensor, onnx::TensorProto& to) {
    if (skipped < initializers.size() && &tensor == &initializers[skipped].value) {
      ++skipped;
    } else {
      embed_elements(tensor, to);
    }
  });
  annotate(model, annotations_of(model), proto);

  std::vector<std::pair<std::string, Tensor>> fields;
  size_t length = 0;
  for (int i = 0; i < proto.graph().initializer_size(); ++i) {
    const Tensor bytes = packed(initializers[i].value);
    std::string head = proto.graph().initializer(i).SerializeAsString() +
                       field_header(onnx::TensorProto::kRawDataFieldNumber, bytes.byte_size());
    head.insert(0, field_header(onnx::GraphProto::kInitializerFieldNumber,
                                head.size() + bytes.byte_size()));
    length += head.size() + bytes.byte_size();
    fields.emplace_back(std::move(head), bytes);
  }
  proto.mutable_graph()->clear_initializer();
  const std::string graph = proto.graph().SerializeAsString();
  proto.clear_graph();

  write(proto.SerializeAsString() +
        field_header(onnx::ModelProto::kGraphFieldNumber, graph.size() + length));
  write(graph);
  for (const auto& [head, bytes] : fields) {
    write(head);
    write(bytes_of(bytes));
  }
}

// A kernel reads these itself, and does not know the model's folder.
std::unordered_set<const std::byte*> tensors_of_attributes(const Graph& graph) {
  std::unordered_set<const std::byte*> tensors;
  visit_nodes(graph, [&](const Node& node) {
    if (is_op(node, "Constant")) return;
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* tensor = std::get_if<Tensor>(&attribute)) tensors.insert(tensor->bytes());
    }
  });
  return tensors;
}

}  // namespace

struct SharedWeights::State {
  struct Place {
    Tensor held;  // so that no other tensor gets its address
    size_t offset;
    size_t length;
  };

  // Null if the tensor has none, and can get none.
  const Place* place_of(const Tensor& tensor) {
    const std::tuple key(tensor.bytes(), tensor.size(), tensor.dtype());
    if (const auto found = places.find(key); found != places.end()) return &found->second;
    if (sealed) {
      const auto same = std::ranges::find_if(places, [&](const auto& place) {
        const Tensor& held = place.second.held;
        return held.dtype() == tensor.dtype() && bytes_of(held) == bytes_of(tensor);
      });
      return same == places.end() ? nullptr : &same->second;
    }
    const Tensor bytes = packed(tensor);
    // Runtimes map large tensors, which must then start on a page.
    const size_t alignment = bytes.byte_size() >= kSmallestMapped ? kPage : kCacheLine;
    const size_t offset = size + (-size % alignment);
    append(std::string(offset - size, '\0'));
    append(bytes_of(bytes));
    size = offset + bytes.byte_size();
    return &(places[key] = {tensor, offset, bytes.byte_size()});
  }

  void append(std::string_view bytes) {
    if (kept) return kept->write(bytes);
    if (!(scratch << bytes).flush()) {
      refuse("cannot write {}: {}", file.string(), std::strerror(errno));
    }
  }

  // As a new file, since a runtime may still have the old one mapped.
  void begin_scratch() {
    std::error_code missing;
    fs::remove(file, missing);
    scratch = std::ofstream(file, std::ios::binary);
    size = 0;
    places.clear();
  }

  size_t smallest_external(const Tensor& tensor) const {
    if (!kept) return kSmallestMapped;
    // Shape inference reads integers, and cannot read them from another file.
    return is_float(tensor.dtype()) ? kSmallestExternal : kPage;
  }

  fs::path file;
  std::optional<AtomicFile> kept;
  std::ofstream scratch;
  size_t size = 0;
  size_t most_needed = 0;
  bool sealed = false;
  std::map<std::tuple<const std::byte*, int64_t, DType>, Place> places;
};

SharedWeights::SharedWeights(const fs::path& file, Use use) : state_(new State{file}) {
  if (use == Use::kept) {
    state_->kept.emplace(file);
  } else {
    state_->begin_scratch();
  }
}

SharedWeights::~SharedWeights() = default;

void SharedWeights::save(const Model& model, std::span<const ValueInfo> annotations,
                         const fs::path& path) {
  if (!state_->kept && state_->size > 2 * state_->most_needed) state_->begin_scratch();
  const auto of_attributes = tensors_of_attributes(model.graph);
  const fs::path location =
      fs::absolute(state_->file).lexically_relative(fs::absolute(path).parent_path());
  size_t needed = 0;
  onnx::ModelProto proto = export_model(model, [&](const Tensor& tensor, onnx::TensorProto& to) {
    const bool stays = tensor.byte_size() < state_->smallest_external(tensor) ||
                       of_attributes.contains(tensor.bytes());
    const State::Place* place = stays ? nullptr : state_->place_of(tensor);
    if (place == nullptr) return embed_elements(tensor, to);
    state_->most_needed = std::max(state_->most_needed, needed += place->length);
    const auto record = [&](const char* key, const std::string& value) {
      onnx::StringStringEntryProto& entry = *to.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    to.set_data_location(onnx::TensorProto::EXTERNAL);
    record("location", location);
    record("offset", std::to_string(place->offset));
    record("length", std::to_string(place->length));
  });
  annotate(model, annotations, proto);
  std::string bytes;
  if (!proto.SerializeToString(&bytes)) {
    refuse("cannot write {}: the model passes 2 GB even without its weights", path.string());
  }
  write_file(path, bytes);
}

void SharedWeights::seal() { state_->sealed = true; }

void SharedWeights::commit() { state_->kept.value().commit(); }

void SharedWeights::drop_unused() {
  std::erase_if(state_->places, [](const auto& place) { return !place.second.held.shared(); });
}

void save_model(const Model& model, const fs::path& path) {
  if (size_with_elements(model) <= kLargestMessage) {
    AtomicFile file(path);
    write_whole(model, [&](std::string_view bytes) { file.write(bytes); });
    return file.commit();
  }
  SharedWeights weights(fs::path(path) += ".data");
  weights.save(model, annotations_of(model), path);
  weights.commit();
}

std::optional<std::string> model_bytes(const Model& model, size_t most) {
  if (size_with_elements(model) > most) return {};
  std::string whole;
  write_whole(model, [&](std::string_view bytes) { whole += bytes; });
  return whole;
}

uint64_t fingerprint(const Model& model) {
  uint64_t hash = 0;
  onnx::ModelProto proto = export_model(
      model, [&](const Tensor& tensor, onnx::TensorProto&) { hash = hash_tensor(hash, tensor); });
  // Loading may refine or drop these types.
  proto.mutable_graph()->clear_value_info();
  for (onnx::ValueInfoProto& output : *proto.mutable_graph()->mutable_output()) output.clear_type();
  return hash_bytes(hash, proto.SerializeAsString());
}

uint64_t fingerprint(std::span<const Data> values) {
  uint64_t hash = 0;
  for (const Data& value : values) {
    hash = mix(hash, static_cast<uint64_t>(value.kind));
    if (value.tensor) hash = hash_tensor(hash, value.tensor);
    for (const Tensor& item : value.items) hash = hash_tensor(hash, item);
  }
  return hash;
}

}  // namespace ulpine
