#include "frontends/onnx/proto/wire.h"

#include "base/error.h"
#include "ir/limits.h"

namespace ulpine {
namespace {

enum class Message { other, model, function, graph, node, attribute, tensor };
enum WireType { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

constexpr size_t kSmallestLeftOut = 1024;
constexpr int kSegment = 3;
constexpr int kFloatData = 4;
constexpr int kRawData = 9;

// The fields of onnx.proto that lead to tensors and subgraphs.
Message content_of(Message parent, uint64_t field) {
  if (parent == Message::model && field == 7) return Message::graph;
  if (parent == Message::model && field == 25) return Message::function;
  if (parent == Message::function && field == 7) return Message::node;
  if (parent == Message::graph && field == 1) return Message::node;
  if (parent == Message::graph && field == 5) return Message::tensor;
  if (parent == Message::node && field == 5) return Message::attribute;
  if (parent == Message::attribute && field == 5) return Message::tensor;
  if (parent == Message::attribute && field == 6) return Message::graph;
  return Message::other;
}

[[noreturn]] void malformed() { refuse("it is not an ONNX model, or it is cut short"); }

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) malformed();
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take(bytes, 1)[0]);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  malformed();
}

std::string_view take_payload(std::string_view& bytes, uint64_t wire_type) {
  switch (wire_type) {
    case kVarint: take_varint(bytes); return {};
    case kFixed64: take(bytes, 8); return {};
    case kFixed32: take(bytes, 4); return {};
    case kBytes: return take(bytes, take_varint(bytes));
    default: malformed();
  }
}

std::string stripped(std::string_view bytes, Message message, std::string_view file, int depth) {
  if (depth > kDeepestSubgraph) {
    refuse("its subgraphs are nested more than {} deep", kDeepestSubgraph);
  }
  std::string kept;
  const auto keep = [&](uint64_t field, const std::string& payload) {
    kept.append(field_header(static_cast<int>(field), payload.size())).append(payload);
  };
  while (!bytes.empty()) {
    const std::string_view start = bytes;
    const uint64_t tag = take_varint(bytes);
    const uint64_t field = tag >> 3;
    if (field == 0) malformed();
    const std::string_view payload = take_payload(bytes, tag & 7);
    const Message content = payload.empty() ? Message::other : content_of(message, field);
    const bool in_tensor = message == Message::tensor;
    if (in_tensor && field == kSegment) throw Unsupported("it has a tensor stored in segments");

    if (content != Message::other) {
      const bool subgraph = message == Message::attribute && content == Message::graph;
      keep(field, stripped(payload, content, file, depth + (subgraph ? 1 : 0)));
    } else if (in_tensor && (field == kRawData || field == kFloatData) &&
               payload.size() >= kSmallestLeftOut) {
      const uint64_t begin = payload.data() - file.data();
      keep(kSegment,
           varint(1 << 3) + varint(begin) + varint(2 << 3) + varint(begin + payload.size()));
    } else {
      kept.append(start.substr(0, start.size() - bytes.size()));
    }
  }
  return kept;
}

}  // namespace

std::string_view find_field(std::string_view message, int field) {
  try {
    while (!message.empty()) {
      const uint64_t tag = take_varint(message);
      const std::string_view payload = take_payload(message, tag & 7);
      if (tag >> 3 == static_cast<uint64_t>(field)) return payload;
    }
  } catch (const InputError&) {
    return {};  // whoever parses it will say so
  }
  return {};
}

std::string field_header(int field, uint64_t length) {
  return varint(field << 3 | kBytes) + varint(length);
}

std::string without_weights(std::string_view model) {
  return stripped(model, Message::model, model, 0);
}

}  // namespace ulpine
