#include "networks/nb201_selection.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "networks/nb201_space.hpp"

namespace infermeter::networks::nb201 {
namespace {

bool is_architecture(const std::string& item) { return contains(item, "|") || contains(item, "~"); }

[[noreturn]] void refuse_item(const std::string& item) {
  throw BadInput(
      "'{}' is not a NAS-Bench-201 index from 0 to {}, a range like 0-299 or 0-299:10, a sample "
      "like sample-300 or sample-300-seed-7, all, or an architecture",
      item, architectures - 1);
}

// A sample holds every smaller one of its seed, so a sweep that grows keeps what it has.
std::vector<int> sample_of(const std::string& item) {
  const Row words = split(item, '-');
  const bool has_seed = words.size() == 4 && words[2] == "seed";
  const std::int64_t count = parse_integer(words.at(1)).value_or(0);
  const std::int64_t seed = has_seed ? parse_integer(words[3]).value_or(-1) : 0;
  if ((words.size() > 2 && !has_seed) || count < 1 || count > architectures || seed < 0)
    refuse_item(item);
  std::vector<int> indices(architectures);
  std::iota(indices.begin(), indices.end(), 0);
  Random random(seed);
  for (std::int64_t i = 0; i < count; ++i)
    std::swap(indices[i], indices[i + random.below(architectures - i)]);
  indices.resize(count);
  std::ranges::sort(indices);
  return indices;
}

std::vector<int> range_of(const std::string& item) {
  const Row parts = split(item, ':');
  const Row ends =
      split(parts[0] == "all" ? fmt::format("0-{}", architectures - 1) : parts[0], '-');
  const std::int64_t first = parse_integer(ends.front()).value_or(-1);
  const std::int64_t last = parse_integer(ends.back()).value_or(-1);
  const std::int64_t stride = parts.size() == 1 ? 1 : parse_integer(parts[1]).value_or(0);
  if (parts.size() > ends.size() || ends.size() > 2 || first < 0 || first > last ||
      last >= architectures || stride < 1 || stride > architectures)
    refuse_item(item);
  std::vector<int> indices;
  for (std::int64_t i = first; i <= last; i += stride) indices.push_back(static_cast<int>(i));
  return indices;
}

}  // namespace

std::vector<int> indices_of(const std::string& selection) {
  std::vector<int> indices;
  std::set<int> taken;
  for (const std::string& item : split(selection, ',')) {
    if (item.empty()) continue;
    for (const int index : is_architecture(item)         ? std::vector{index_of(parse_cell(item))}
                           : item.starts_with("sample-") ? sample_of(item)
                                                         : range_of(item)) {
      if (taken.insert(index).second) indices.push_back(index);
    }
  }
  if (indices.empty()) refuse_item(selection);
  return indices;
}

bool is_selection(const std::string& item) {
  const bool is_named = item.starts_with("sample-") && !contains(item, ".");
  return is_named || item.starts_with('|') ||
         (!item.empty() && item.find_first_not_of("0123456789-:") == std::string::npos);
}

}  // namespace infermeter::networks::nb201
