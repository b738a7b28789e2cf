#include "frontends/onnx/proto/wire.h"

#include <google/protobuf/io/coded_stream.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "ir/limits.h"

namespace ulpine {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;
using onnx::TensorProto;

enum class Message { other, model, function, graph, node, attribute, tensor };
enum WireType { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

constexpr size_t kSmallestLeftOut = 1024;
constexpr size_t kLongestVarint = 10;

struct Nesting {
  Message parent;
  uint64_t field;
  Message content;
};

// The fields of onnx.proto that lead to tensors and subgraphs.
constexpr auto kNestings = std::to_array<Nesting>({
    {Message::model, onnx::ModelProto::kGraphFieldNumber, Message::graph},
    {Message::model, onnx::ModelProto::kFunctionsFieldNumber, Message::function},
    {Message::function, onnx::FunctionProto::kNodeFieldNumber, Message::node},
    {Message::graph, onnx::GraphProto::kNodeFieldNumber, Message::node},
    {Message::graph, onnx::GraphProto::kInitializerFieldNumber, Message::tensor},
    {Message::node, onnx::NodeProto::kAttributeFieldNumber, Message::attribute},
    {Message::attribute, onnx::AttributeProto::kTFieldNumber, Message::tensor},
    {Message::attribute, onnx::AttributeProto::kGFieldNumber, Message::graph},
});

Message content_of(Message parent, uint64_t field) {
  for (const Nesting& nesting : kNestings) {
    if (nesting.parent == parent && nesting.field == field) return nesting.content;
  }
  return Message::other;
}

[[noreturn]] void malformed() { refuse("it is not an ONNX model, or it is cut short"); }

std::string varint(uint64_t value) {
  std::array<uint8_t, kLongestVarint> bytes;
  return {bytes.data(), CodedOutputStream::WriteVarint64ToArray(value, bytes.data())};
}

std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) malformed();
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

// A stream of its own for each, as one stream cannot span a file of more than 2 GB.
uint64_t take_varint(std::string_view& bytes) {
  CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                          static_cast<int>(std::min(bytes.size(), kLongestVarint)));
  uint64_t value = 0;
  if (!stream.ReadVarint64(&value)) malformed();
  bytes.remove_prefix(stream.CurrentPosition());
  return value;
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
    if (in_tensor && field == TensorProto::kSegmentFieldNumber)
      throw Unsupported("it has a tensor stored in segments");

    if (content != Message::other) {
      const bool subgraph = message == Message::attribute && content == Message::graph;
      keep(field, stripped(payload, content, file, depth + (subgraph ? 1 : 0)));
    } else if (in_tensor &&
               (field == TensorProto::kRawDataFieldNumber ||
                field == TensorProto::kFloatDataFieldNumber) &&
               payload.size() >= kSmallestLeftOut) {
      TensorProto::Segment segment;
      segment.set_begin(payload.data() - file.data());
      segment.set_end(segment.begin() + std::ssize(payload));
      keep(TensorProto::kSegmentFieldNumber, segment.SerializeAsString());
    } else {
      kept.append(start.substr(0, start.size() - bytes.size()));
    }
  }
  return kept;
}

}  // namespace

std::vector<std::string_view> operators_in(std::string_view model) {
  std::vector<std::string_view> operators;
  std::vector<std::pair<Message, std::string_view>> unread = {{Message::model, model}};
  while (!unread.empty()) {
    auto [message, bytes] = unread.back();
    unread.pop_back();
    while (!bytes.empty()) {
      const uint64_t tag = take_varint(bytes);
      const std::string_view payload = take_payload(bytes, tag & 7);
      if (message == Message::node && tag >> 3 == onnx::NodeProto::kOpTypeFieldNumber) {
        operators.push_back(payload);
      }
      const Message content = content_of(message, tag >> 3);
      if (content != Message::other && content != Message::tensor) {
        unread.emplace_back(content, payload);
      }
    }
  }
  return operators;
}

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
