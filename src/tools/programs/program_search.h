#pragma once

#include "tools/bisect/bisect.h"
#include "tools/reduce/reduce.h"

// bisect and reduce for a ProgramSubject. A lowering has no views and writes to cut, so the tracer
// edits the source, and each candidate is a program of its own, lowered and judged afresh.
namespace ulpine {

struct ProgramBisection {
  Bisection bisection;  // its subject has a node for each statement
  Slice smallest;       // the program that still fails, if there is a suspect
};

ProgramBisection bisect_program(Examiner& examiner);

// As reduce(). Each reduction's subject is a ProgramSubject.
BackendTrial reduce_program(Examiner& examiner, const TakeReduction& on_better);

struct ProgramReduceOptions {
  std::vector<Names> suspected;  // sets of operators, which are first tried by themselves
  bool looks_for_more = false;   // for Reduction::more_faults
  bool is_brief = false;         // for a compiler whose runs take seconds
};

// The same, once the whole program has been seen to fail.
void reduce_failed_program(Examiner& examiner, const BackendTrial& original,
                           const ProgramReduceOptions& options, const TakeReduction& on_better);

// The same reduction for the views, which take each statement for a node.
Reduction by_statements(Reduction reduction);

}  // namespace ulpine
