#include "passes/profile/host/alignment.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/text.hpp"

namespace infermeter::profile_pass {
namespace {

// The rival's layers are numbered first, and the baseline's after them.
class Aligner {
 public:
  Aligner(const std::vector<Layer>& rival, const std::vector<Layer>& baseline,
          const Counterparts& counterparts)
      : counterparts_(counterparts), first_of_baseline_(rival.size()) {
    for (const auto* side : {&rival, &baseline}) {
      for (const Layer& layer : *side) {
        for (const std::string& node : layer.nodes)
          owners_.try_emplace({is_rivals(layers_.size()), node}, layers_.size());
        layers_.push_back(&layer);
      }
    }
    parents_.resize(layers_.size());
    std::iota(parents_.begin(), parents_.end(), 0);
    is_linked_.resize(layers_.size());
  }

  void link_by_work() {
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      for (const std::string& node : layers_[i]->nodes) {
        const auto other = other_owner(i, node);
        if (other && !counterparts_.light.contains(node)) link(i, *other);
      }
    }
  }

  // A light node's place is a guess, so it only gives a layer that is still alone one partner.
  void link_by_light_nodes() {
    const auto is_light = [&](const std::string& node) {
      return counterparts_.light.contains(node);
    };
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const Layer& layer = *layers_[i];
      if (is_linked_[i] || !std::ranges::all_of(layer.nodes, is_light)) continue;
      Row nodes = layer.nodes;
      if (has(nodes, layer.name)) nodes.insert(nodes.begin(), layer.name);
      for (const std::string& node : nodes) {
        if (const auto other = other_owner(i, node); other && !is_linked_[i]) link(i, *other);
      }
    }
  }

  // A runtime that does not look inside a loop has its body in the caller's row.
  void link_bodies_to_callers() {
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const std::optional<std::string>& within = layers_[i]->within;
      if (is_linked_[i] || !within) continue;
      const auto others = other_owner(i, *within);
      const auto looks_inside = [&](const Layer* layer) {
        return layer->within == layers_[*others]->name;
      };
      const auto boundary = layers_.begin() + static_cast<std::ptrdiff_t>(first_of_baseline_);
      if (others && std::none_of(is_rivals(i) ? boundary : layers_.begin(),
                                 is_rivals(i) ? layers_.end() : boundary, looks_inside))
        link(i, *others);
    }
  }

  // A kernel that a runtime inserts has no node. It is known by the layer that it follows, or else
  // by its name.
  void link_inserted() {
    link_inserted_by([&](std::size_t i) { return layers_[i]->name + place_of(i); });
    link_inserted_by([&](std::size_t i) { return place_of(i); });
    link_inserted_by([&](std::size_t i) { return layers_[i]->name; });
  }

  std::vector<AlignedLayers> groups() {
    std::map<std::size_t, AlignedLayers> by_root;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      AlignedLayers& group = by_root[root_of(i)];
      is_rivals(i) ? group.rival.push_back(i) : group.baseline.push_back(i - first_of_baseline_);
    }
    std::vector<AlignedLayers> all;
    all.reserve(by_root.size());
    for (auto& [root, group] : by_root) all.push_back(std::move(group));
    return all;
  }

 private:
  bool is_rivals(std::size_t layer) const { return layer < first_of_baseline_; }

  std::optional<std::size_t> other_owner(std::size_t layer, const std::string& node) const {
    const auto& names = is_rivals(layer) ? counterparts_.in_baseline : counterparts_.in_rival;
    const auto other = names.find(node);
    if (other == names.end()) return std::nullopt;
    const auto owner = owners_.find({!is_rivals(layer), other->second});
    return owner == owners_.end() ? std::nullopt : std::optional(owner->second);
  }

  std::string place_of(std::size_t layer) {
    const std::size_t first = is_rivals(layer) ? 0 : first_of_baseline_;
    while (layer > first && layers_[layer]->nodes.empty()) --layer;
    return layers_[layer]->nodes.empty() ? " at the start"
                                         : " after " + std::to_string(root_of(layer));
  }

  void link_inserted_by(const std::function<std::string(std::size_t)>& key_of) {
    std::multimap<std::string, std::size_t> waiting;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      if (is_linked_[i] || !layers_[i]->nodes.empty()) continue;
      const std::string key = layers_[i]->op + " " + key_of(i);
      const auto found = waiting.lower_bound(key);
      if (is_rivals(i)) {
        waiting.emplace(key, i);
      } else if (found != waiting.end() && found->first == key) {
        link(i, waiting.extract(found).mapped());
      }
    }
  }

  std::size_t root_of(std::size_t layer) {
    while (parents_[layer] != layer) layer = parents_[layer] = parents_[parents_[layer]];
    return layer;
  }

  void link(std::size_t a, std::size_t b) {
    is_linked_[a] = is_linked_[b] = true;
    const auto [low, high] = std::minmax({root_of(a), root_of(b)});
    parents_[high] = low;
  }

  const Counterparts& counterparts_;
  std::size_t first_of_baseline_;
  std::vector<const Layer*> layers_;
  std::map<std::pair<bool, std::string>, std::size_t> owners_;  // The rival's nodes have true.
  std::vector<std::size_t> parents_;
  std::vector<bool> is_linked_;
};

}  // namespace

std::vector<AlignedLayers> align_layers(const std::vector<Layer>& rival,
                                        const std::vector<Layer>& baseline,
                                        const Counterparts& counterparts) {
  Aligner aligner(rival, baseline, counterparts);
  aligner.link_by_work();
  aligner.link_bodies_to_callers();
  aligner.link_by_light_nodes();
  aligner.link_inserted();
  return aligner.groups();
}

}  // namespace infermeter::profile_pass
