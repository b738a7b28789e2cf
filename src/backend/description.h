#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "backend/spec.h"

namespace ulpine {

// A key of a spec. Passes, modes, targets and levels are the choices of their keys.
struct OptionInfo {
  std::string key;
  std::string help;
  std::string default_value;
  std::vector<std::string> choices;  // empty if any text will do
  bool list = false;                 // takes several values, joined by '+'
  bool passes = false;               // the choices name compiler passes
  // The choices that a choice needs before it. The worker adds them itself.
  std::map<std::string, std::vector<std::string>> prerequisites;
};

// What is worth generating for a compiler that reads only a part of ONNX. Zero or empty for all.
struct Reads {
  int64_t opset = 0;  // the newest
  std::vector<std::string> operators;
  std::vector<std::string> dtypes;
};

// What a worker says of itself.
struct Description {
  std::string product;  // "onnxruntime"
  std::string version;
  std::vector<std::string> capabilities;  // of "time", "dump_ir", "static_shapes"
  std::vector<OptionInfo> options;
  // The options that turn optimisation off; empty if none do.
  decltype(BackendSpec::options) unoptimised;
  Reads reads;

  bool can(std::string_view capability) const;
};

// Throws InputError, with the nearest match, for a key or a value that the backend does not have.
void validate(const BackendSpec& spec, const Description& description);

// The same backend, library and device with optimisation off.
BackendSpec unoptimised(BackendSpec spec, const Description& description);

// Narrows `common` to what `other` has too.
void keep_common(Reads& common, const Reads& other);

}  // namespace ulpine
