#pragma once

#include <optional>
#include <vector>

#include "reference/engine/context.h"
#include "reference/engine/value.h"

// Scaled dot-product attention, apart from any one operator's operands and attributes.
namespace ulpine {

// The keys that a query may see, going by their positions alone.
struct Visibility {
  struct Sample {
    int64_t first_query;  // its position among the keys, which may be negative
    int64_t keys;         // those from here on are padding
  };

  std::vector<Sample> samples;  // one for each of the batch, or one for all
  // How far before and after its own position a query sees. Causal attention has `after` 0.
  std::optional<int64_t> before, after;
};

struct Attention {
  Value queries;  // [batch, heads, queries, width]
  Value keys;     // [batch, groups, keys, width]; neighbouring heads share a group
  Value values;   // [batch, groups, keys, value width]
  // Optional. Bool for the keys that are seen, or else added to the scores. It broadcasts to them,
  // but keys past the end of its last axis are hidden.
  Value mask;
  Visibility visibility;
  std::optional<double> scale;            // 1 / sqrt(width) if absent
  double softcap = 0;                     // none if 0
  DType softmax_type = DType::undefined;  // that of the queries if undefined
  // Optional. For each head, or for all, one more score that takes a share but has no value.
  Value sinks;
};

// The scores after each step, as qk_matmul_output_mode numbers them.
enum class ScoreStage : uint8_t { scaled, capped, masked, weights };

struct Attended {
  Value output;  // [batch, heads, queries, value width]; zeros for a query that sees no key
  Value scores;  // [batch, heads, queries, keys], if a stage was asked for
};

// Refuses operands whose shapes do not fit one another. Results have the type of the queries.
Attended attend(Context& context, const Attention& attention, std::optional<ScoreStage> kept = {});

// [batch, length, heads * width] to [batch, heads, length, width], and back.
Value split_heads(const Value& x, int64_t heads);
Value join_heads(const Value& x);

}  // namespace ulpine
