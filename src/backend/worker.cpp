#include "backend/worker.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "backend/description_wire.h"
#include "backend/launch.h"
#include "backend/requests.h"
#include "base/drafts.h"
#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "frontends/onnx/annotations.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/program/program_subject.h"
#include "process/failure.h"
#include "process/wire.h"

namespace ulpine {
namespace {

using nlohmann::json;

// Importing a compiler can take longer than any call that --timeout is meant for.
constexpr double kLeastStartSeconds = 120;
constexpr size_t kLongestMessage = 2000;
constexpr size_t kLargestRewritten = size_t{1} << 20;
constexpr std::string_view kLargeModel = "ulpine-model";
constexpr std::string_view kModelByOffset = "ulpine-weights";
constexpr std::string_view kSmallModel = "ulpine-small-model";

// Compilers put the cause first or last.
std::string shorten(std::string_view message) {
  if (message.size() <= kLongestMessage) return std::string(message);
  return fmt::format("{} ... {}", message.substr(0, kLongestMessage / 2),
                     message.substr(message.size() - (kLongestMessage / 2)));
}

bool is_utf8(const std::string& text) {
  const json string = text;
  return string.dump(-1, ' ', false, json::error_handler_t::ignore) ==
         string.dump(-1, ' ', false, json::error_handler_t::replace);
}

emitter::Statement read_statement(const json& entry) {
  // In the order of Statement::Kind.
  constexpr auto kKinds = std::to_array<std::string_view>(
      {"standard_import", "preparation", "package_import", "constant", "block"});
  const auto* kind = std::ranges::find(kKinds, entry.at("kind").get<std::string>());
  if (kind == kKinds.end()) protocol_broken("a statement is of no known kind");
  emitter::Statement statement{static_cast<emitter::Statement::Kind>(kind - kKinds.begin())};
  entry.at("name").get_to(statement.name);
  entry.at("comments").get_to(statement.comments);
  entry.at("code").get_to(statement.code);
  entry.at("needs").get_to(statement.needs);
  entry.at("when").get_to(statement.when);
  return statement;
}

void add_program(json& request, const ProgramSubject& program, const BackendKind& kind) {
  try {
    const Language& language = *program.trace().language;
    if (!language.runs_on(kind.name))
      throw Unsupported(fmt::format("it cannot run a {} program as it is", language.name));
    request["program"] = program.job();
  } catch (const Unsupported& error) {
    throw BackendFailure(Verdict::unsupported, error.what());
  }
}

}  // namespace

template <typename Read>
auto Worker::ask(const json& request, double timeout_seconds, Read read) {
  const std::string line = process_.exchange(to_line(request), timeout_seconds);
  try {
    const json reply = json::parse(line);
    const auto status = reply.at("status").get<std::string>();
    if (status == "ok") return read(reply);
    const std::string message = shorten(trim(reply.at("message").get<std::string>()));
    if (status == "refused" && description_) {
      throw InputError(fmt::format("backend \"{}\": {}", spec_text_, message),
                       fmt::format("`ulpine backends {}` lists its keys",
                                   spec_text_.substr(0, spec_text_.find(':'))));
    }
    if (status == "crash") throw BackendFailure(Verdict::crash, message);
    throw BackendFailure(status == "unsupported" ? Verdict::unsupported : Verdict::error, message);
  } catch (const json::exception&) {
    throw BackendFailure(Verdict::crash, fmt::format("the worker broke the protocol: it sent {:?}",
                                                     std::string_view(line).substr(0, 200)));
  }
}

Worker::Worker(std::vector<std::string> command, const WorkerLimits& limits)
    : process_(std::move(command), new_scratch_path(), limits, Process::Talks::yes),
      timeout_seconds_(limits.timeout_seconds) {
  process_.start();
}

const Description& Worker::describe(const BackendSpec& spec) {
  if (description_) return *description_;
  try {
    description_ = ask({{"request", "describe"}, {"protocol", kProtocolVersion}},
                       std::max(timeout_seconds_, kLeastStartSeconds), [&](const json& reply) {
                         source_files_ = reply.value("source_files", source_files_);
                         return read_description(reply);
                       });
  } catch (const BackendFailure& failure) {
    std::string cause = failure.what();
    if (failure.verdict() > Verdict::error) cause += after_printing(take_output());
    throw InputError(fmt::format("backend \"{}\" did not start: {}", to_string(spec), cause),
                     launch_hint(spec));
  }
  std::ranges::move(launch_options(backend_kind(spec.name)),
                    std::back_inserter(description_->options));
  return *description_;
}

std::filesystem::path Worker::model_file(const Subject& subject, bool by_offset) {
  if (weights_) weights_->drop_unused();
  if (!subject.file().empty()) {
    std::filesystem::path path = std::filesystem::absolute(subject.file());
    if (is_utf8(path)) return path;
  }
  if (!saved_model_.empty()) return saved_model_;
  if (const std::optional<std::string> bytes = subject.bytes(kLargestRewritten)) {
    return saved_model_ = rewrite_small_model(*bytes);
  }
  if (by_offset) return saved_model_ = save_by_offset(subject.model());
  const std::filesystem::path path = process_.scratch() / kLargeModel / subject.file_name();
  make_directories(path.parent_path());
  subject.save(path);
  return saved_model_ = path;
}

// The slices and tapped forms of a model share its weights, which are then written only once. The
// user's own file cannot serve: loaders refuse data outside the model's folder, and links to it.
std::filesystem::path Worker::save_by_offset(const Model& model) {
  const std::filesystem::path folder = process_.scratch() / kModelByOffset;
  if (!weights_) {
    make_directories(folder);
    weights_.emplace(folder / "weights.data", SharedWeights::Use::scratch);
  }
  weights_->save(model, annotations_of(model), folder / "model.onnx");
  return folder / "model.onnx";
}

// Making and removing a file for each would cost a tenth of a fuzzer's time.
std::filesystem::path Worker::rewrite_small_model(std::string_view bytes) {
  const std::filesystem::path path = process_.scratch() / kSmallModel / "model.onnx";
  if (small_model_.get() < 0) {
    make_directories(path.parent_path());
    small_model_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  }
  if (small_model_.get() >= 0) errno = ENOSPC;  // a short write sets none
  if (small_model_.get() < 0 ||
      pwrite(small_model_.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes) ||
      ftruncate(small_model_.get(), std::ssize(bytes)) != 0) {
    refuse_file("write", path, errno);
  }
  return path;
}

Placement Worker::compile(const BackendSpec& spec, const Subject& subject,
                          std::span<const Data> inputs, bool dump_ir, bool timed,
                          bool may_move_weights) {
  const BackendKind& kind = backend_kind(spec.name);
  json request = job_request("compile", spec, subject, inputs);
  request["dump_ir"] = dump_ir;
  request["timed"] = timed;
  if (const ProgramSubject* program = as_program(subject)) {
    add_program(request, *program, kind);
  } else if (kind.dialect.empty()) {
    // Other compilers copy the weights anyway, and not all of them read external data.
    const bool by_offset = kind.worker == BackendKind::Worker::native && !dump_ir && !timed &&
                           (may_move_weights || has_external_data(subject));
    request["model"] = model_file(subject, by_offset).string();
  } else {
    WireWriter writer(process_.request_bytes());
    add_source(request, subject, kind, [&](const Data& weight) { return writer.value(weight); });
  }
  spec_text_ = to_string(spec);
  ++compilations_;
  take_output();
  return ask(request, timeout_seconds_, read_placement);
}

std::vector<Data> Worker::run(std::span<const Data> inputs) {
  return ask({{"request", "run"}, {"inputs", WireWriter(process_.request_bytes()).values(inputs)}},
             timeout_seconds_, [&](const json& reply) {
               return read_values(process_.reply_bytes(), reply.at("outputs"));
             });
}

std::vector<double> Worker::time(std::span<const Data> inputs, int runs, double extra_seconds) {
  return ask({{"request", "time"},
              {"runs", runs},
              {"inputs", WireWriter(process_.request_bytes()).values(inputs)}},
             timeout_seconds_ + extra_seconds,
             [&](const json& reply) { return read_seconds(reply.at("seconds"), runs); });
}

std::vector<IrFile> Worker::dump_ir() {
  return ask({{"request", "dump_ir"}}, timeout_seconds_, [&](const json& reply) {
    std::vector<IrFile> files;
    for (const json& file : reply.at("files")) {
      // Callers save these under their names.
      std::string name = std::filesystem::path(file.at("name").get<std::string>()).filename();
      if (name.empty() || name.starts_with('.')) name.insert(0, "ir");
      files.push_back(
          {name, read_bytes(process_.reply_bytes(), file.at("offset"), file.at("size"))});
    }
    return files;
  });
}

std::vector<emitter::Statement> Worker::reproducer(const BackendSpec& spec, const Subject& subject,
                                                   std::span<const Data> inputs) {
  describe(spec);
  return ask(job_request("reproducer", spec, subject, inputs),
             std::max(timeout_seconds_, kLeastStartSeconds), [](const json& reply) {
               std::vector<emitter::Statement> statements;
               for (const json& entry : reply.at("statements")) {
                 statements.push_back(read_statement(entry));
               }
               return statements;
             });
}

void Worker::tidy() {
  std::error_code ignored;
  const std::filesystem::path folder = std::exchange(saved_model_, {}).parent_path();
  if (folder.filename() == kLargeModel) std::filesystem::remove_all(folder, ignored);
  // Small files keep their pages, which are faster to reuse than to get.
  constexpr off_t kKeptBytes = off_t{16} << 20;
  for (const int file : {process_.request_bytes(), process_.reply_bytes()}) {
    struct stat status{};
    if (fstat(file, &status) == 0 && status.st_size > kKeptBytes) {
      [[maybe_unused]] const int result = ftruncate(file, 0);
    }
  }
}

}  // namespace ulpine
