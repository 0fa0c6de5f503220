#pragma once

#include <algorithm>
#include <vector>

namespace infermeter {

// Keeps a short list of the items with the lowest ranks, lowest first.
template <typename Item, typename Rank>
void keep_among_worst(std::vector<Item>& worst, Item item, Rank rank) {
  constexpr std::size_t most_named = 5;
  const auto place = std::ranges::upper_bound(worst, std::invoke(rank, item), {}, rank);
  worst.insert(place, std::move(item));
  if (worst.size() > most_named) worst.pop_back();
}

}  // namespace infermeter
