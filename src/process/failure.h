#pragma once

#include <stdexcept>
#include <string>

#include "base/verdict.h"

namespace ulpine {

// Why a backend gave no outputs. The pool turns it into an Observation.
class BackendFailure : public std::runtime_error {
 public:
  BackendFailure(Verdict verdict, const std::string& message)
      : std::runtime_error(message), verdict_(verdict) {}

  Verdict verdict() const { return verdict_; }

 private:
  Verdict verdict_;
};

}  // namespace ulpine
