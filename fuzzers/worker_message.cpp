
#include "backend/description_wire.h"
#include "base/json.h"
#include "no_plugins.h"
#include "process/failure.h"
#include "process/wire.h"
#include "tensors.h"

namespace ulpine {
namespace {

using nlohmann::json;

// Every byte value, 16 times over.
int shared_file() {
  static const int file = [] {
    FILE* stream = std::tmpfile();
    require(stream != nullptr, "there is a temporary file");
    for (int i = 0; i < 4096; ++i) std::fputc(i % 256, stream);
    std::fflush(stream);
    return fileno(stream);
  }();
  return file;
}

void read_reply(const json& reply) {
  if (reply.contains("outputs")) {
    for (const Data& value : read_values(shared_file(), reply["outputs"])) {
      if (value.kind == Data::Kind::tensor) require_sound(value.tensor);
      for (const Tensor& item : value.items) require_sound(item);
    }
  } else if (reply.contains("seconds")) {
    require(read_seconds(reply["seconds"], 2).size() == 2, "there is a time for each run");
  } else if (reply.contains("files")) {
    for (const json& file : reply["files"]) {
      read_bytes(shared_file(), file.at("offset"), file.at("size"));
    }
  } else {
    const Description description = read_description(reply);
    to_line(description_reply(description));
    const BackendSpec spec{"ort", {{"opt", {"basic"}}}};
    unoptimised(spec, description);
    validate(spec, description);
  }
}

}  // namespace

// Worker::ask turns these two exceptions into the verdict `crash`.
void fuzz(std::string_view bytes) {
  try {
    read_reply(json::parse(bytes));
  } catch (const BackendFailure&) {
    return;
  } catch (const json::exception&) {
    return;
  }
}

}  // namespace ulpine
