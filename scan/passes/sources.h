#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringRef.h>

#include <compare>
#include <map>
#include <string>
#include <vector>

namespace llvm {
class CallBase;
class DIFile;
class DILocation;
class DISubprogram;
class Function;
class Instruction;
class Module;
}  // namespace llvm

namespace ulpine::scan {

struct Place {
  std::string file;  // absolute
  unsigned line = 0;
  unsigned column = 0;
  std::string function;
  std::string
      through;  // the library function or helper that is called there, if the work is done in one

  auto operator<=>(const Place&) const = default;
};

enum class Owner {
  user,
  library,
  number_type,  // the headers that define half and its kin
  standard,     // the C and C++ libraries, and the compiler's own headers
};

// Tells the user's code from the libraries', and finds the user's line for an instruction.
class Sources {
 public:
  // Files under `libraries` are not the user's, nor are those of well-known libraries.
  Sources(const llvm::Module& module, std::vector<std::string> libraries);

  Owner owner(const llvm::DISubprogram& function);
  Owner owner(const llvm::Function& function);

  // What happens in it is from now on reported where it is called.
  void mark_helper(const llvm::Function& function);
  bool is_helper(const llvm::Function& function) const;

  // The innermost frame that is the user's and no helper; or else the outermost helper, or null.
  const llvm::DILocation* user_frame(const llvm::DILocation* location);
  // One place, or one for each call if the instruction is in a library's function.
  std::vector<Place> places_of(const llvm::Instruction& instruction);
  std::vector<Place> places_calling(const llvm::Function& function);
  Place place_of(const llvm::Function& function);
  const std::string& path_of(const llvm::DIFile* file);

 private:
  Owner owner_of_path(llvm::StringRef path) const;
  Place place_at(const llvm::Instruction& instruction, const llvm::DILocation* frame);
  const std::string& name_of(const llvm::DISubprogram& function);

  std::vector<std::string> libraries_;
  std::string main_file_;
  bool has_lines_ = false;
  llvm::DenseSet<const llvm::DISubprogram*> helpers_;
  std::map<const llvm::DIFile*, std::string> paths_;
  std::map<const llvm::DISubprogram*, std::string> names_;
  llvm::DenseMap<const llvm::DIFile*, Owner> owners_;
  std::map<const llvm::Function*, std::vector<Place>> callers_;
};

// Set on functions whose bodies no longer count: inlined everywhere, or known by name.
constexpr llvm::StringLiteral kSkipped = "ulpine-skipped";
bool is_skipped(const llvm::Function& function);
// Direct calls, from functions that count.
std::vector<const llvm::CallBase*> calls_of(const llvm::Function& function);

// The name without scope, template arguments and parameters.
std::string bare_name(const llvm::Function& function);

}  // namespace ulpine::scan
