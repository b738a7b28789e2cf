// ulpine-ort LIBRARY [PLUGIN LOADER DEVICE]: the worker for ONNX Runtime, which it loads from
// LIBRARY. The rest is a WebGpuPlugin.

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <optional>

#include "backend/description_wire.h"
#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/resources.h"
#include "breakpoints.h"
#include "crash_trace.h"
#include "process/descriptors.h"
#include "process/failure.h"
#include "process/wire.h"
#include "providers.h"
#include "session.h"

namespace ulpine::ort {
namespace {

using nlohmann::json;

class Server {
 public:
  explicit Server(std::vector<std::string> arguments) : arguments_(std::move(arguments)) {}

  // ulpine asks for this first, but may be busy until long after starting us.
  void prepare() {
    description_ = guarded([&] { return describe(); });
  }

  json answer(const char* line) {
    return guarded([&] { return dispatch(json::parse(line)); });
  }

 private:
  template <typename Step>
  static json guarded(const Step& step) {
    try {
      json reply = step();
      reply.emplace("status", "ok");
      return reply;
    } catch (const BackendFailure& failure) {
      return {{"status", name_of(failure.verdict())}, {"message", failure.what()}};
    } catch (const InputError& error) {
      return {{"status", "refused"}, {"message", error.what()}};
    } catch (const std::exception& error) {
      return {{"status", "error"}, {"message", error.what()}};
    }
  }

  json describe() const {
    load_runtime(arguments_.at(0));
    if (arguments_.size() > 1) register_plugin({arguments_[1], arguments_.at(2), arguments_.at(3)});
    return description_reply(describe_runtime());
  }

  json dispatch(const json& request) {
    const std::string kind = request.at("request");
    if (kind == "describe") return description_;
    if (kind == "compile") return compile(request);
    if (kind == "dump_ir") return dump_ir();
    const std::vector<Data> inputs = read_values(kRequestBytes, request.at("inputs"));
    if (kind == "time") return {{"seconds", session_.value().time(inputs, request.at("runs"))}};
    return {{"outputs", WireWriter(kReplyBytes).values(session_.value().run(inputs))}};
  }

  json compile(const json& request) {
    session_.reset();
    model_ = request.at("model");
    options_ = request.at("options").get<Options>();
    if (is_covered()) set_breakpoints();
    session_.emplace(model_, options_, "", request.value("timed", false));
    return {{"placement", session_->placement()}};
  }

  bool is_covered() const {
    return options_.contains("coverage") &&
           options_.at("coverage") == std::vector<std::string>{"on"};
  }

  static json one_file(const char* name, std::string_view content) {
    const json entry{{"name", name},
                     {"offset", WireWriter(kReplyBytes).write(content)},
                     {"size", content.size()}};
    return {{"files", json::array({entry})}};
  }

  // From a session of its own: saving changes what a session does, and can fail where it does not.
  json dump_ir() const {
    if (is_covered()) return one_file("coverage.txt", take_coverage());
    const TempDir folder;
    const std::filesystem::path path = folder.path() / "optimised.onnx";
    const Session saving(model_, options_, path, false);
    return one_file("optimised.onnx", map_file(path).view());
  }

  std::vector<std::string> arguments_;
  json description_;
  std::string model_;
  Options options_;
  std::optional<Session> session_;
};

void serve(std::vector<std::string> arguments) {
  trace_crashes();
  // ulpine watches our memory from outside.
  current_resources()->memory_limit = std::numeric_limits<size_t>::max() / 2;
  FILE* requests = fdopen(kMessages, "r");
  FILE* replies = fdopen(dup(kMessages), "w");
  if (requests == nullptr || replies == nullptr) refuse("ulpine-ort is started by ulpine");
  Server server(std::move(arguments));
  server.prepare();
  char* line = nullptr;
  size_t capacity = 0;
  while (getline(&line, &capacity, requests) > 0) {
    std::fputs(to_line(server.answer(line)).c_str(), replies);
    std::fflush(replies);
  }
  std::_Exit(0);  // the library's destructors are slow, and have nothing to save
}

}  // namespace
}  // namespace ulpine::ort

int main(int argc, char** argv) {
  try {
    ulpine::ort::serve({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return 2;
}
