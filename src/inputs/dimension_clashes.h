#pragma once

#include <optional>
#include <span>
#include <string>

#include "ir/subject.h"
#include "tensor/data.h"

// In ONNX a dimension's name stands for one length throughout the model. Exporters are careless of
// that, and most runtimes do not mind, but a runtime may rely on it.
namespace ulpine {

// Warns where an output has another length than the name of its dimension has elsewhere.
void warn_of_clashes(const Model& model, std::span<const Data> inputs,
                     std::span<const Data> outputs);

// The first name that has two lengths for these inputs, inner values included, as a sentence.
std::optional<std::string> find_clash(const Subject& subject, std::span<const Data> inputs);

SubjectPtr without_dimension_names(const Subject& subject);

}  // namespace ulpine
