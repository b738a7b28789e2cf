#include "passes/sources.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace ulpine::scan {
namespace {

using llvm::DILocation;
using llvm::DISubprogram;
using llvm::StringRef;

bool holds_any(StringRef path, std::initializer_list<StringRef> parts) {
  return llvm::any_of(parts, [&](StringRef part) { return path.contains(part); });
}

// What follows the folders that both share: a project may itself live in site-packages.
StringRef beyond(StringRef path, StringRef other) {
  const size_t shared = std::ranges::mismatch(path, other).in1 - path.begin();
  const size_t slash = path.take_front(shared).rfind('/');
  return slash == StringRef::npos ? path : path.drop_front(slash);
}

const DISubprogram& function_of(const DILocation* frame) {
  return *frame->getScope()->getSubprogram();
}

std::string demangled(StringRef name) { return llvm::demangle(name.split('.').first); }

}  // namespace

Sources::Sources(const llvm::Module& module, std::vector<std::string> libraries)
    : libraries_(std::move(libraries)), main_file_(module.getSourceFileName()) {
  if (const llvm::NamedMDNode* units = module.getNamedMetadata("llvm.dbg.cu");
      units != nullptr && units->getNumOperands() > 0) {
    main_file_ = path_of(llvm::cast<llvm::DICompileUnit>(units->getOperand(0))->getFile());
    has_lines_ = true;
  }
}

const std::string& Sources::path_of(const llvm::DIFile* file) {
  const auto [entry, added] = paths_.try_emplace(file);
  if (added && file != nullptr) {
    llvm::SmallString<256> path;
    if (!llvm::sys::path::is_absolute(file->getFilename())) path = file->getDirectory();
    llvm::sys::path::append(path, file->getFilename());
    llvm::sys::path::remove_dots(path, true);
    entry->second = path.str();
  }
  return entry->second;
}

Owner Sources::owner_of_path(StringRef path) const {
  if (path == main_file_) return Owner::user;
  if (holds_any(path, {"/cuda_fp16.h", "/cuda_bf16.h", "/cuda_fp8.h", "/cuda_fp6.h", "/cuda_fp4.h",
                       "/c10/util/", "/torch/headeronly/", "/Eigen/src/Core/arch/"})) {
    return Owner::number_type;
  }
  if (holds_any(path, {"/lib/clang/", "/include/c++/", "/include/crt/", "/sysroot/usr/include/"})) {
    return Owner::standard;
  }
  for (StringRef library : libraries_) {
    library = library.rtrim('/');
    if (path == library || (path.starts_with(library) && path[library.size()] == '/')) {
      return Owner::library;
    }
  }
  const bool known =
      holds_any(beyond(path, main_file_),
                {"/usr/include/", "/usr/local/include/", "/usr/local/cuda", "/cuda/include/",
                 "-linux/include/", "/site-packages/", "/dist-packages/", "/Eigen/src/",
                 "/Eigen/CXX11/src/", "/ATen/cpu/vec/", "/cub/", "/thrust/", "/cuda/std/"});
  return known ? Owner::library : Owner::user;
}

Owner Sources::owner(const DISubprogram& function) {
  const auto [entry, added] = owners_.try_emplace(function.getFile());
  if (added) entry->second = owner_of_path(path_of(function.getFile()));
  return entry->second;
}

Owner Sources::owner(const llvm::Function& function) {
  if (function.getSubprogram() != nullptr) return owner(*function.getSubprogram());
  // The compiler's intrinsics and libdevice carry no lines.
  if (function.isDeclaration() || has_lines_) return Owner::standard;
  const StringRef name = function.getName();
  if (holds_any(name.take_front(12), {"N3c10", "NK3c10", "N5Eigen", "NK5Eigen", "N5torch"})) {
    return Owner::number_type;
  }
  const bool reserved = StringRef(demangled(name)).starts_with("__") || name.starts_with("_ZSt") ||
                        name.starts_with("_ZNSt");
  const bool from_header =
      function.hasLocalLinkage() && function.hasFnAttribute(llvm::Attribute::AlwaysInline);
  return reserved || from_header ? Owner::standard : Owner::user;
}

void Sources::mark_helper(const llvm::Function& function) {
  if (function.getSubprogram() != nullptr) helpers_.insert(function.getSubprogram());
}

bool Sources::is_helper(const llvm::Function& function) const {
  return helpers_.contains(function.getSubprogram());
}

const DILocation* Sources::user_frame(const DILocation* location) {
  const DILocation* found = nullptr;
  for (; location != nullptr; location = location->getInlinedAt()) {
    if (owner(function_of(location)) != Owner::user) continue;
    found = location;
    if (!helpers_.contains(&function_of(location))) break;
  }
  return found;
}

const std::string& Sources::name_of(const DISubprogram& function) {
  const auto [entry, added] = names_.try_emplace(&function);
  if (added) {
    const StringRef linkage = function.getLinkageName();
    entry->second = linkage.empty() ? function.getName().str() : demangled(linkage);
  }
  return entry->second;
}

Place Sources::place_at(const llvm::Instruction& instruction, const DILocation* frame) {
  const DISubprogram& function = function_of(frame);
  // The optimiser gives line 0 to what it has merged from several lines.
  Place place{path_of(frame->getFile()),
              frame->getLine() != 0 ? frame->getLine() : function.getLine(), frame->getColumn(),
              name_of(function)};
  const DILocation* inner = instruction.getDebugLoc().get();
  if (inner != frame) {
    while (inner->getInlinedAt() != frame) inner = inner->getInlinedAt();
    place.through = name_of(function_of(inner));
  } else if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
    const llvm::Function* callee = call->getCalledFunction();
    if (callee != nullptr && !callee->isIntrinsic()) place.through = demangled(callee->getName());
  }
  return place;
}

Place Sources::place_of(const llvm::Function& function) {
  const DISubprogram* debug = function.getSubprogram();
  if (debug == nullptr) return {.file = main_file_, .function = demangled(function.getName())};
  return {path_of(debug->getFile()), debug->getLine(), 0, demangled(function.getName())};
}

std::vector<Place> Sources::places_calling(const llvm::Function& function) {
  // Recursion finds the entry still empty.
  const auto [entry, added] = callers_.try_emplace(&function);
  if (!added) return entry->second;
  std::vector<Place> places;
  for (const llvm::CallBase* call : calls_of(function)) {
    llvm::append_range(places, places_of(*call));
  }
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
  return entry->second = places;
}

std::vector<Place> Sources::places_of(const llvm::Instruction& instruction) {
  const DILocation* location = instruction.getDebugLoc().get();
  const DILocation* frame = user_frame(location);
  const llvm::Function& function = *instruction.getFunction();
  if (is_helper(function) || (frame == nullptr && owner(function) != Owner::user)) {
    if (std::vector<Place> places = places_calling(function); !places.empty()) return places;
  }
  if (frame != nullptr) return {place_at(instruction, frame)};
  if (location == nullptr) return {place_of(function)};
  // The kernel is a library's own.
  while (location->getInlinedAt() != nullptr && owner(function_of(location)) != Owner::library) {
    location = location->getInlinedAt();
  }
  return {place_at(instruction, location)};
}

bool is_skipped(const llvm::Function& function) {
  return function.isDeclaration() || function.hasFnAttribute(kSkipped);
}

std::vector<const llvm::CallBase*> calls_of(const llvm::Function& function) {
  std::vector<const llvm::CallBase*> calls;
  for (const llvm::Use& use : function.uses()) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    if (call != nullptr && call->isCallee(&use) && !is_skipped(*call->getFunction())) {
      calls.push_back(call);
    }
  }
  return calls;
}

std::string bare_name(const llvm::Function& function) {
  if (const DISubprogram* debug = function.getSubprogram()) {
    return debug->getName().split('<').first.str();
  }
  std::string name = function.getName().split('.').first.str();
  llvm::ItaniumPartialDemangler demangler;
  if (!StringRef(name).starts_with("_Z") || demangler.partialDemangle(name.c_str())) return name;
  char* bare = demangler.getFunctionBaseName(nullptr, nullptr);
  if (bare == nullptr) return name;
  name = bare;
  std::free(bare);
  return name;
}

}  // namespace ulpine::scan
