#include "frontends/onnx/proto/text_forms.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/json/json.h>
#include <google/protobuf/text_format.h>
#include <onnx/defs/parser.h>

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "ir/limits.h"

namespace ulpine {
namespace {

// ONNX's parser recurses on each of these brackets without any limit.
void check_nesting(std::string_view text) {
  constexpr int kDeepestBracket = 2 * kDeepestSubgraph + 8;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '#') {
      i = std::min(text.find('\n', i), text.size());
    } else if (text[i] == '"') {
      i = closing_quote(text, i);
    } else if (text[i] == '(' || text[i] == '{' || text[i] == '<') {
      if (++depth > kDeepestBracket) {
        refuse("its subgraphs or types are nested more than {} deep", kDeepestSubgraph);
      }
    } else if (text[i] == ')' || text[i] == '}' ||
               (text[i] == '>' && i > 0 && text[i - 1] != '=')) {
      --depth;
    }
  }
}

// A parser's message spans lines, and quotes a line that may hold a million weights.
std::string brief(std::string message) {
  constexpr size_t kKept = 150;
  std::ranges::replace(message, '\n', ' ');
  if (message.size() > 2 * kKept) message.replace(kKept, message.size() - 2 * kKept, " ... ");
  return message;
}

void read_own_syntax(const std::string& text, onnx::ModelProto& proto) {
  check_nesting(text);
  std::string problem;
  try {
    onnx::OnnxParser parser(text.c_str());
    const auto status = parser.Parse(proto);
    if (!status.IsOK()) problem = status.ErrorMessage();
  } catch (const std::logic_error&) {
    problem = "a number is malformed, or out of its type's normal range";
  } catch (const std::runtime_error& error) {
    problem = error.what();
  }
  if (!problem.empty()) refuse("it is not valid ONNX text: {}", brief(problem));
}

struct FirstError : google::protobuf::io::ErrorCollector {
  void RecordError(int line, int /*column*/, absl::string_view message) override {
    if (text.empty()) text = fmt::format("line {}: {}", line + 1, std::string(message));
  }
  std::string text;
};

void read_protobuf_text(const std::string& text, onnx::ModelProto& proto) {
  // A subgraph lies three messages deep in the graph around it.
  constexpr int kDeepestMessage = 3 * kDeepestSubgraph + 10;
  google::protobuf::TextFormat::Parser parser;
  FirstError error;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kDeepestMessage);
  if (!parser.ParseFromString(text, &proto))
    refuse("it is not an ONNX model in protobuf's text form: {}", brief(error.text));
}

// JavaScript writes NaN so, and protobuf would read it as 0.
void refuse_null_elements(std::string_view json) {
  char before = 0;
  for (size_t i = 0; i < json.size(); ++i) {
    if (json[i] == '"') {
      i = closing_quote(json, i);
      before = '"';
    } else if ((before == '[' || before == ',') && json.substr(i).starts_with("null")) {
      refuse("a list holds null at byte {}: write a number, \"NaN\" or \"Infinity\"", i);
    } else if (json[i] > ' ') {
      before = json[i];
    }
  }
}

void read_protobuf_json(const std::string& text, onnx::ModelProto& proto) {
  refuse_null_elements(text);
  const absl::Status status = google::protobuf::json::JsonStringToMessage(text, &proto);
  if (!status.ok())
    refuse("it is not an ONNX model in JSON: {}", brief(std::string(status.message())));
}

std::string_view without_leading_comments(std::string_view text) {
  while ((text = trim(text)).starts_with('#'))
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  return text;
}

}  // namespace

std::string serialise_text(const std::string& text) {
  onnx::ModelProto proto;
  const std::string_view start = without_leading_comments(text);
  if (start.starts_with("//") || start.starts_with("/*"))
    refuse("it starts with a comment of a kind that no form of ONNX has: remove it");
  // ONNX's syntax has its header or a graph's inputs before any field's mark.
  const size_t mark = start.find_first_of("<({:");
  if (start.starts_with('{') || start.starts_with('[')) {
    read_protobuf_json(text, proto);
  } else if (mark != std::string::npos && (start[mark] == '{' || start[mark] == ':')) {
    read_protobuf_text(text, proto);
  } else {
    read_own_syntax(text, proto);
  }
  return proto.SerializeAsString();
}

}  // namespace ulpine
