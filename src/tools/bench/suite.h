#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backend/spec.h"
#include "inputs/inputs.h"
#include "tools/bench/verify_params.h"

namespace ulpine {

// What to time, as it was written. Nothing is fetched or loaded yet.
struct BenchCase {
  std::string name;
  std::string model;           // a location, as in fetch.h
  std::filesystem::path base;  // where relative paths start
  InputOptions inputs;
  std::vector<std::string> expected;
  bool random_inputs = false;  // in place of zeros
  std::string function;        // of a compiled module
  std::vector<BackendSpec> backends;
  VerifyParams verify;
  bool was_surveyed = false;  // its folder's other files have become cases, or have been named
};

// Each case starts as `defaults`. Throws InputError naming the file and the line.
std::vector<BenchCase> read_suite(const std::filesystem::path& file, const BenchCase& defaults,
                                  const VerifyFlagReader& read_flags);

// "resnet" for "https://host/resnet.tar.gz"
std::string default_case_name(const std::string& model, const std::filesystem::path& base);

}  // namespace ulpine
