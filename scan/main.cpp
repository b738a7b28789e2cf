// Analyses one file of LLVM IR, and writes the result as JSON. ulpine runs it once for each file,
// so that a crash in LLVM or in a plugin costs only that file.
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/SourceMgr.h>

#include <cstdio>
#include <cstdlib>

#include "passes/passes.h"
#include "passes/plugins.h"

namespace ulpine::scan {
namespace {

namespace cl = llvm::cl;
namespace json = llvm::json;

constexpr int kBadModule = 1;
constexpr int kBadPlugin = 2;

cl::opt<std::string> input(cl::Positional, cl::Required, cl::desc("FILE"));
cl::opt<std::string> output("o", cl::init("-"), cl::desc("Where the JSON goes"));
cl::list<std::string> libraries("library", cl::desc("A folder whose code is not the user's"));
cl::list<std::string> plugins("plugin", cl::desc("A pass plugin to run too"));
cl::opt<bool> trusted("trusted", cl::desc("The IR is straight from clang: do not verify it"));

[[noreturn]] void fail(int status, const llvm::Twine& message) {
  llvm::errs() << message;
  std::_Exit(status);
}

json::Value text(llvm::StringRef bytes) {
  return json::isUTF8(bytes) ? bytes.str() : json::fixUTF8(bytes);
}

json::Object to_json(const Place& place) {
  return json::Object{{"file", text(place.file)},
                      {"line", place.line},
                      {"column", place.column},
                      {"function", text(place.function)}};
}

json::Object to_json(const CastSite& site) {
  json::Object object = to_json(site.place);
  json::Array hazards;
  for (const Hazard hazard : site.hazards) hazards.push_back(static_cast<int>(hazard));
  json::Array through;
  for (const std::string& function : site.through) through.push_back(text(function));
  object["from"] = text(site.from->name);
  object["to"] = text(site.to->name);
  object["hazard"] = static_cast<int>(site.hazard);
  object["hazards"] = std::move(hazards);
  object["through"] = std::move(through);
  object["reason"] = site.reason;
  if (site.witness) object["witness"] = to_json(*site.witness);
  return object;
}

json::Object to_json(const KernelMath& kernel) {
  json::Object calls;
  for (const MathCall& call : kernel.calls) calls[call.name] = call.approximate;
  json::Object object = to_json(kernel.place);
  object["calls"] = std::move(calls);
  return object;
}

json::Object to_json(const Remark& remark) {
  json::Object object = to_json(remark.place);
  object["pass"] = text(remark.pass);
  object["message"] = text(remark.message);
  return object;
}

template <typename Item>
json::Array to_json(const std::vector<Item>& items) {
  json::Array array;
  for (const Item& item : items) array.push_back(to_json(item));
  return array;
}

std::unique_ptr<llvm::Module> read_module(llvm::LLVMContext& context) {
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> module = llvm::parseIRFile(input, problem, context);
  if (module == nullptr) {
    problem.print(nullptr, llvm::errs(), false);
    fail(kBadModule, "");
  }
  if (!trusted && llvm::verifyModule(*module, &llvm::errs())) {
    fail(kBadModule, "error: that is not valid IR\n");
  }
  return module;
}

[[noreturn]] void scan() {
  // This spares the verifier that reading would run, which costs as much as the analysis.
  if (trusted) {
    cl::getRegisteredOptions()["disable-auto-upgrade-debug-info"]->addOccurrence(0, "", "true");
  }
  llvm::LLVMContext context;
  std::vector<Remark> remarks;
  for (size_t i = 0; i < plugins.size(); ++i) {
    auto found = run_plugin(plugins[i], *read_module(context), libraries);
    if (!found) fail(kBadPlugin, llvm::Twine(i) + " " + llvm::toString(found.takeError()));
    llvm::append_range(remarks, *found);
  }
  context.setDiscardValueNames(trusted);
  const std::unique_ptr<llvm::Module> module = read_module(context);
  const bool has_lines =
      module->getNamedMetadata("llvm.dbg.cu") != nullptr || module->getInstructionCount() == 0;
  Scanner scanner(*module, libraries);
  const json::Value result = json::Object{{"has_lines", has_lines},
                                          {"sites", to_json(scanner.casts())},
                                          {"kernels", to_json(scanner.math())},
                                          {"remarks", to_json(remarks)}};
  llvm::Error error = llvm::writeToOutput(output, [&](llvm::raw_ostream& stream) {
    stream << result << '\n';
    return llvm::Error::success();
  });
  if (error) fail(kBadModule, llvm::toString(std::move(error)));
  llvm::outs().flush();
  std::fflush(stdout);
  std::_Exit(0);  // taking the module apart would only cost time
}

}  // namespace
}  // namespace ulpine::scan

int main(int count, char** arguments) {
  llvm::cl::ParseCommandLineOptions(count, arguments, "The passes of `ulpine scan`\n");
  ulpine::scan::scan();
}
