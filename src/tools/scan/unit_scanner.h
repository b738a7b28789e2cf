#pragma once

#include <filesystem>

#include "tools/scan/cache.h"
#include "tools/scan/findings.h"
#include "tools/scan/tools.h"

namespace ulpine::scan {

struct Settings {
  CudaChoice cuda;
  Words libraries;     // absolute
  Words plugin_names;  // as the user gave them
  double timeout_seconds = 600;
  bool fresh = false;  // whether to ignore what is cached
};

// Compiles files to IR and analyses it, keeping both results in ulpine's cache.
class UnitScanner {
 public:
  UnitScanner(Tools tools, Settings settings);

  // From any thread. What is wrong with this file alone is in the result; the rest is thrown.
  UnitResult scan(const Unit& unit);

 private:
  void compile(const Unit& unit, const ClangCommand& command, const CacheEntry& entry,
               UnitResult& result) const;
  void analyse(const Unit& unit, const Words& libraries, const CacheEntry& entry,
               UnitResult& result);

  Tools tools_;
  Settings settings_;
  Digests digests_;
};

}  // namespace ulpine::scan
