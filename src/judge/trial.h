#pragma once

#include <span>

#include "backend/pool.h"
#include "base/error.h"
#include "judge/case.h"
#include "judge/result.h"
#include "judge/runtime.h"

// The steps that judging and plain running share.
namespace ulpine {

// Names the backend, its version and its device. Throws as WorkerPool::describe does.
BackendTrial blank_trial(const BackendSpec& backend, WorkerPool& pool);
BackendTrial blank_trial(const BackendSpec& backend, const Description& description);

// For a trial of what that backend was observed to do.
void name_after(const BackendTrial& blank, BackendTrial& trial);

void record_failure(BackendTrial& trial, const Observation& observation);
std::string our_lack(std::string_view lacked);
void record_our_lack(BackendTrial& trial, std::string_view lacked);

// Says which sample an error arose in, and that generated inputs may be its cause.
InputError about_sample(const InputError& error, const Case& test_case, const Sample& sample);

// Throws InputError if the reference finds the model invalid for these inputs, so that no backend
// is blamed for it.
void require_valid(const Model& model, std::span<const Data> inputs, Runtime& runtime);

}  // namespace ulpine
