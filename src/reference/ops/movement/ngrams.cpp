#include <algorithm>
#include <map>

#include "reference/engine/reading.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/families.h"

namespace ulpine {
namespace {

// Each n-gram of the pool, with its place in ngram_indexes.
using Pool = std::map<std::vector<int64_t>, int64_t>;

Pool read_pool(const Call& call, int64_t expected) {
  const auto& items = call.required<Shape>("pool_int64s");
  Shape starts = call.required<Shape>("ngram_counts");
  starts.push_back(std::ssize(items));
  if (starts.front() < 0 || !std::ranges::is_sorted(starts)) {
    refuse("ngram_counts must rise within the pool's {} items", items.size());
  }
  Pool pool;
  int64_t count = 0;
  for (int64_t n = 1; n < std::ssize(starts); ++n) {
    if ((starts[n] - starts[n - 1]) % n != 0) refuse("the pool ends within a {}-gram", n);
    for (int64_t at = starts[n - 1]; at < starts[n]; at += n) {
      pool.emplace(Shape(items.begin() + at, items.begin() + at + n), count++);
    }
  }
  if (count != expected) refuse("the pool has {} n-grams, but ngram_indexes {}", count, expected);
  return pool;
}

struct Grams {
  int64_t shortest, longest, most_skipped;
};

// Calls found(place) for each time that an n-gram of the pool occurs in `row`.
void find_grams(std::span<const int64_t> row, const Pool& pool, const Grams& grams,
                const std::function<void(int64_t)>& found) {
  const int64_t size = std::ssize(row);
  Shape gram;
  for (int64_t step = 1; step <= std::min(grams.most_skipped, size) + 1; ++step) {
    for (int64_t start = 0; start < size; ++start) {
      gram.clear();
      for (int64_t at = start; at < size && std::ssize(gram) < grams.longest; at += step) {
        gram.push_back(row[at]);
        const auto match = pool.lower_bound(gram);
        if (match == pool.end() || match->first.size() < gram.size() ||
            !std::equal(gram.begin(), gram.end(), match->first.begin())) {
          break;
        }
        // A single item skips nothing, so it counts once.
        const bool counts = std::ssize(gram) >= grams.shortest && (gram.size() > 1 || step == 1);
        if (counts && match->first == gram) found(match->second);
      }
    }
  }
}

Value tf_idf(Call& call) {
  const Value& x = call[0];
  if (x.rank() != 1 && x.rank() != 2) {
    refuse("its input has the shape {}, but needs one or two axes", describe(x.shape()));
  }
  const auto& mode = call.required<std::string>("mode");
  if (mode != "TF" && mode != "IDF" && mode != "TFIDF") {
    refuse("mode is \"{}\", not TF, IDF or TFIDF", mode);
  }
  const auto& columns = call.required<Shape>("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) >= INT32_MAX) {
    refuse("ngram_indexes is empty, or has an entry out of range");
  }
  const Pool pool = read_pool(call, std::ssize(columns));
  const Grams grams{call.required<int64_t>("min_gram_length"),
                    call.required<int64_t>("max_gram_length"),
                    call.required<int64_t>("max_skip_count")};

  const int64_t width = std::ranges::max(columns) + 1, length = x.shape().back();
  Shape shape = x.shape();
  shape.back() = width;
  const Tensor counts = Tensor::zeros(DType::f64, shape), doubts = Tensor::zeros(DType::u8, shape);
  const std::vector<int64_t> items = x.reference().to_integers();
  const Tensor open = selection_doubts(x);
  for (int64_t row = 0; row < counts.size() / width; ++row) {
    find_grams(std::span(items).subspan(row * length, length), pool, grams, [&](int64_t place) {
      double& count = counts.data<double>()[row * width + columns[place]];
      count = mode == "IDF" ? 1 : count + 1;
    });
    uint8_t why = 0;
    for (int64_t i = 0; open && i < length; ++i) why |= open.data<uint8_t>()[row * length + i];
    std::fill_n(doubts.data<uint8_t>() + row * width, width, why);
  }
  Value y = with_doubts(Value(DType::f32, {counts}), doubts);
  const auto* weights = call.node.find<std::vector<float>>("weights");
  if (mode == "TF" || weights == nullptr) return y;
  if (weights->size() != columns.size()) {
    refuse("it has {} weights for {} n-grams", weights->size(), columns.size());
  }
  std::vector<double> by_column(width);
  for (size_t i = 0; i < columns.size(); ++i) by_column[columns[i]] = (*weights)[i];
  // ONNX's Python reference indexes the weights by output, against the text.
  if (std::ssize(*weights) == width) {
    by_column =
        choose<std::vector<double>>(call, "there is a weight for each", {"n-gram", "output"},
                                    {by_column, {weights->begin(), weights->end()}});
  }
  return multiply(call.context, y, constant(DType::f32, {width}, by_column));
}

}  // namespace

void add_ngram_kernels(KernelTable& table) { table.add("TfIdfVectorizer", tf_idf); }

}  // namespace ulpine
