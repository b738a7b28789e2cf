#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "tools/reduce/shrinker.h"

namespace ulpine {
namespace {

constexpr size_t kMostPairedSites = 8;

// Where a size stands: as an axis of a tensor, or as an element of a weight that is a shape.
struct Site {
  std::string name;
  size_t place;
  bool is_element;
};
using Sites = std::vector<Site>;

// What stays of an axis.
struct Crop {
  int64_t (*length)(int64_t size);
  bool keep_end = false;
};

int64_t one(int64_t /*size*/) { return 1; }
int64_t half(int64_t size) { return (size + 1) / 2; }
int64_t three_quarters(int64_t size) { return size - size / 4; }
int64_t all_but_one(int64_t size) { return std::max<int64_t>(size - 1, 1); }

Tensor cropped(const Tensor& tensor, size_t axis, const Crop& crop) {
  Shape shape = tensor.shape();
  const int64_t size = std::exchange(shape[axis], crop.length(shape[axis]));
  Tensor result(tensor.dtype(), shape);
  const size_t step = element_count(std::span(shape).subspan(axis + 1)) * size_of(tensor.dtype());
  const int64_t first = crop.keep_end ? size - shape[axis] : 0;
  const int64_t rows = result.size() == 0 ? 0 : element_count(std::span(shape).first(axis));
  for (int64_t row = 0; row < rows; ++row) {
    std::memcpy(result.bytes() + row * shape[axis] * step,
                tensor.bytes() + (row * size + first) * step, shape[axis] * step);
  }
  return result;
}

void crop_site(Draft& draft, const Site& site, const Crop& crop) {
  Tensor& tensor = *draft.tensor(site.name);
  if (site.is_element) {
    std::vector<int64_t> sizes = tensor.to_integers();
    sizes[site.place] = crop.length(sizes[site.place]);
    tensor = Tensor::from_integers(tensor.dtype(), tensor.shape(), sizes);
    return;
  }
  tensor = cropped(tensor, site.place, crop);
  for (std::vector<ValueInfo>* declared : {&draft.model.graph.inputs, &draft.model.overridable}) {
    const auto input = std::ranges::find(*declared, site.name, &ValueInfo::name);
    if (input == declared->end() || !input->type.shape) continue;
    Dim& dim = (*input->type.shape)[site.place];
    // Its name may stand for the size of another input, which stays.
    dim = {.size = dim.size >= 0 ? tensor.shape()[site.place] : -1};
  }
}

Edit cropping(const Sites& sites, Crop crop) {
  return [sites, crop](Draft& draft) {
    for (const Site& site : sites) crop_site(draft, site, crop);
    draft.forget_shapes();
  };
}

std::map<int64_t, Sites, std::greater<>> sites_by_size(const Slice& slice) {
  std::map<int64_t, Sites, std::greater<>> sites;
  const auto add = [&](const std::string& name, const std::vector<int64_t>& sizes, bool elements) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i] > 1) sites[sizes[i]].push_back({name, i, elements});
    }
  };
  const Graph& graph = slice.subject->graph();
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    add(graph.inputs[i].name, slice.inputs[i].tensor.shape(), false);
  }
  for (const auto& [name, value] : graph.initializers) {
    const bool is_shape = may_be_shape(value);
    add(name, is_shape ? value.to_integers() : value.shape(), is_shape);
  }
  return sites;
}

// The sites of one size that the model lets shrink: alone, in pairs, or only with all the rest.
std::vector<Sites> linked_sites(const Specimen& specimen, const Sites& sites, Runtime& runtime) {
  std::vector<Sites> links;
  const auto add_if_valid = [&](const Sites& link) {
    Draft draft(specimen.slice, specimen.backend);
    cropping(link, {half})(draft);
    const bool valid = finish(std::move(draft), runtime).has_value();
    if (valid) links.push_back(link);
    return valid;
  };
  Sites rest;
  for (const Site& site : sites) {
    if (!add_if_valid({site})) rest.push_back(site);
  }
  for (size_t i = 0; i < rest.size() && rest.size() <= kMostPairedSites; ++i) {
    for (size_t k = 0; k < i; ++k) add_if_valid({rest[k], rest[i]});
  }
  if (rest.size() > 2) add_if_valid(rest);
  if (sites.size() > std::max<size_t>(rest.size(), 1)) add_if_valid(sites);
  std::ranges::reverse(links);
  return links;
}

}  // namespace

// The element that goes wrong may be at either end.
Offer shrink_dimensions(const Specimen& specimen, Runtime& runtime) {
  if (has_branches(specimen.slice.subject->graph())) return {};
  std::vector<Edit> edits;
  for (const auto& [size, sites] : sites_by_size(specimen.slice)) {
    for (const Sites& link : linked_sites(specimen, sites, runtime)) {
      const auto add = [&](int64_t (*length)(int64_t), int times) {
        for (int i = 0; i < 2 * times; ++i) edits.push_back(cropping(link, {length, i % 2 == 1}));
      };
      edits.push_back(cropping(link, {one}));
      add(half, static_cast<int>(std::bit_width(static_cast<uint64_t>(size - 1))));
      add(three_quarters, size > 8 ? 2 : 0);
      add(all_but_one, size > 2 ? 2 : 0);
    }
  }
  Offer offer = offer_edits(specimen, std::move(edits));
  offer.one_by_one = true;
  return offer;
}

}  // namespace ulpine
