#include "backend/requests.h"

#include <algorithm>

#include "backend/launch.h"
#include "backend/platform_names.h"
#include "base/error.h"
#include "base/home.h"
#include "base/json.h"
#include "emit/emit.h"
#include "ir/types.h"
#include "process/failure.h"
#include "process/wire.h"

namespace ulpine {
namespace {

using nlohmann::json;

json port(const std::string& name, const Type& type, bool none = false) {
  json result{{"name", name},
              {"kind", none            ? "none"
                       : type.sequence ? "sequence"
                                       : "tensor"},
              {"dtype", nullptr},
              {"shape", nullptr}};
  if (type.dtype != DType::undefined) result["dtype"] = name_of(type.dtype);
  if (type.shape) {
    result["shape"] = json::array();
    for (const Dim& dim : *type.shape) result["shape"].push_back(std::max<int64_t>(dim.size, -1));
  }
  return result;
}

}  // namespace

json job_request(const char* name, const BackendSpec& spec, const Subject& subject,
                 std::span<const Data> inputs) {
  json request{{"request", name},
               {"options", spec.options},
               {"inputs", json::array()},
               {"outputs", json::array()}};
  for (const OptionInfo& option : launch_options(backend_kind(spec.name))) {
    request["options"].erase(option.key);
  }
  // The worker runs in another folder.
  if (spec.name == "ort" && spec.options.contains("custom_ops")) {
    const std::string library =
        std::filesystem::absolute(with_home(option_text(spec, "custom_ops")));
    request["options"]["custom_ops"] = json::array({library});
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ValueInfo& input = subject.graph().inputs.at(i);
    const bool tensor = inputs[i].kind == Data::Kind::tensor;
    request["inputs"].push_back(port(input.name, tensor ? type_of(inputs[i]) : input.type,
                                     inputs[i].kind == Data::Kind::none));
  }
  for (const ValueInfo& output : subject.graph().outputs) {
    request["outputs"].push_back(port(output.name, output.type));
  }
  return request;
}

void add_source(json& request, const Subject& subject, const BackendKind& kind,
                const std::function<json(const Data&)>& store) {
  try {
    const Program program = emit(subject.model(), dialect_named(kind.dialect));
    request["source"] = program.source;
    for (const auto& [name, value] : program.weights) {
      json weight = store(value);
      weight["name"] = name;
      request["weights"].push_back(std::move(weight));
    }
  } catch (const Unsupported& error) {
    throw BackendFailure(Verdict::unsupported, error.what());
  }
}

Placement read_placement(const json& reply) {
  const json placement = reply.value("placement", json::object());
  try {
    return {parse_platform(placement.value("platform", "cpu")), placement.value("device", ""),
            placement.value("precision", "")};
  } catch (const InputError& error) {
    protocol_broken(error.what());
  }
}

void require_all_outputs(const Subject& subject, std::span<const Data> outputs) {
  if (outputs.size() != subject.graph().outputs.size()) {
    throw BackendFailure(Verdict::error,
                         fmt::format("the backend gave {} outputs for the model's {}",
                                     outputs.size(), subject.graph().outputs.size()));
  }
}

}  // namespace ulpine
