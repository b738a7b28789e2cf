#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "backend/runner.h"
#include "ir/slice.h"
#include "judge/runtime.h"

namespace ulpine {

SubjectPtr with_taps(const Subject& subject, const Names& taps);

// For a backend that cannot be asked again: every tap, then fewer that are more likely faithful.
std::vector<Names> taps_to_try(const Subject& subject, std::span<const Data> inputs);

// What `seen` shows of the tapped model, by name. Empty unless that run is faithful.
NamedValues faithful_part(const Subject& tapped, Observation seen, const Observation& plain);

// Gets a backend to show inner values of a model, as further outputs. Such a tap can stop a fusion,
// so it keeps only those that are faithful: with them the outputs are what they were without.
// It keeps a search's answer for later inputs, while that stays faithful.
// For one thread at a time.
class Tapper {
 public:
  // A thorough search compiles the model up to 48 times, and another up to 12. Each time it
  // first runs it on `earlier`, as Sample::earlier.
  Tapper(SubjectPtr subject, BackendSpec backend, Runtime& runtime, bool thorough,
         std::vector<std::vector<Data>> earlier = {});
  ~Tapper();

  // The inner values, and the outputs of the same run. Empty if no tap is faithful.
  // A search tries the `needed` values among its first.
  NamedValues faithful_values(std::span<const Data> inputs, const Observation& plain,
                              const Names& needed = {});

  // For a result that those left undecided: goes on with a search that ran out of time, until it
  // has more taps. Empty if it finds none.
  NamedValues further_values(std::span<const Data> inputs, const Observation& plain);

  // What the search's fullest run showed, if that was not faithful. Empty after the first call.
  NamedValues take_unfaithful_values() { return std::exchange(unfaithful_, {}); }

  // Whether the model has any value that could be tapped, once faithful_values() has been called.
  bool had_candidates() const;

 private:
  struct Search;
  NamedValues search(std::span<const Data> inputs, const Observation& plain, const Names& needed);
  // Empty unless the next set of taps is faithful.
  NamedValues try_next(std::span<const Data> inputs, const Observation& plain);
  bool may_try(bool at_length) const;

  SubjectPtr subject_;
  BackendSpec backend_;
  Runtime& runtime_;
  bool thorough_;
  std::vector<std::vector<Data>> earlier_;
  std::unique_ptr<Search> search_;  // the last
  SubjectPtr tapped_;               // null if none is faithful
  std::unique_ptr<Runner> runner_;
  NamedValues unfaithful_;
};

}  // namespace ulpine
