#include <deque>
#include <map>
#include <regex>

#include "base/text.hpp"
#include "passes/profile/host/claims.hpp"

namespace infermeter {
namespace {

// Finds the node that a runtime's name comes from: a node's or a tensor's, with decorations.
class Directory {
 public:
  explicit Directory(const Flow& flow) {
    std::vector<std::string> repeated;
    for (std::size_t node = 0; node < flow.size(); ++node) {
      if (!nodes_.try_emplace(flow[node].name, node).second) repeated.push_back(flow[node].name);
      for (const Port& output : flow[node].outputs) producers_[output.name] = node;
    }
    for (const std::string& name : repeated) nodes_.erase(name);
  }

  std::optional<std::size_t> find(std::string name, bool is_tensor) const {
    static const std::regex suffix(
        R"((_token_\d+|_nchwc|_bn|_mul|_quant|_original|/WithoutBiases|/\w*Fusion/?|/as_\w+|/flatten|/const)$)");
    static const std::regex prefix(R"(^(fused |_if_(then|else)_branch_|onnx_node(_output_\d+)?!))");
    constexpr std::size_t longest = 2000;  // std::regex recurses once for each character.
    is_tensor = is_tensor || contains(name, "_nchwc") || name.starts_with("onnx_node_output_");
    while (true) {
      for (const auto* names : {is_tensor ? &producers_ : &nodes_, &producers_}) {
        if (names->contains(name)) return names->at(name);
      }
      if (name.size() > longest) return std::nullopt;
      std::string plainer = std::regex_replace(name, prefix, "");
      if (plainer == name) plainer = std::regex_replace(name, suffix, "");
      if (plainer == name) return std::nullopt;
      name = std::move(plainer);
    }
  }

 private:
  std::map<std::string, std::size_t> nodes_;
  std::map<std::string, std::size_t> producers_;
};

struct Mentions {
  std::vector<std::size_t> own;      // In the kernel's name.
  std::vector<std::size_t> origins;  // By the runtime's word.
  std::vector<std::size_t> results;  // Those whose outputs it gives.
  std::size_t inputs = 0;
};

std::vector<Mentions> find_mentions(Claims& claims, const std::vector<ExecutedNode>& executed) {
  const Directory directory(claims.flow);
  const std::vector<const ExecutedNode*> paired = pair_with(claims.kernels, executed);
  std::vector<Mentions> all(claims.kernels.size());
  std::map<std::string, std::size_t> writers;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Kernel& kernel = claims.kernels[i];
    const ExecutedNode* node = paired[i];
    const auto note = [&](std::vector<std::size_t>& nodes, const std::string& name,
                          bool is_tensor) {
      if (const auto found = directory.find(name, is_tensor)) nodes.push_back(*found);
    };
    if (kernel.clue == Kernel::Clue::position && kernel.position < claims.flow.size())
      all[i].results = {kernel.position};
    if (kernel.clue != Kernel::Clue::name) continue;
    // What ONNX Runtime inserts is named after its type, which may be a node's name too.
    const bool is_made_up =
        kernel.name.starts_with(kernel.op + "_token_") || (node != nullptr && node->name.empty());
    if (!is_made_up) note(all[i].own, kernel.name, false);
    if (node == nullptr) continue;
    claims.kernels[i].operand_sizes = node->operand_sizes;
    for (const std::string& origin : node->origins) note(all[i].origins, origin, false);
    all[i].inputs = std::set(node->inputs.begin(), node->inputs.end()).size();
    // An inserted conversion hands on the name of the tensor that the kernel before it computed.
    const bool is_inserted = is_conversion(kernel.op) && all[i].own.empty() &&
                             !node->name.empty() && !node->inputs.empty();
    const auto before = is_inserted ? writers.find(node->inputs[0]) : writers.end();
    const std::size_t writer = before == writers.end() ? i : before->second;
    for (const std::string& output : node->outputs) {
      writers[output] = writer;
      note(all[writer].results, output, true);
    }
  }
  return all;
}

// A convolution's kernel may be named after the normalisation or activation that it took in.
void claim_product_before(Claims& claims, std::size_t kernel) {
  std::deque<std::vector<std::size_t>> paths;
  for (const std::size_t node : claims.of[kernel].nodes) paths.push_back({node});
  for (std::set<std::size_t> seen; !paths.empty(); paths.pop_front()) {
    for (const std::size_t producer : claims.flow.data_producers(paths.front().back())) {
      if (claims.owners[producer] || !seen.insert(producer).second) continue;
      std::vector<std::size_t> longer = paths.front();
      longer.push_back(producer);
      if (claims.flow.is_product(producer)) {
        for (const std::size_t node : longer) claims.claim(kernel, node);
        return;
      }
      paths.push_back(std::move(longer));
    }
  }
}

// A convolution with a second input has taken in the addition that follows it.
void claim_sum_after(Claims& claims, std::size_t kernel) {
  const Flow& flow = claims.flow;
  const std::vector<std::size_t>& nodes = claims.of[kernel].nodes;
  if (std::ranges::any_of(nodes, [&](std::size_t node) { return flow.data_sources(node) > 1; }))
    return;
  std::vector<std::size_t> path;
  for (auto next = flow.sole_consumer(std::ranges::max(nodes));
       next && !claims.owners[*next] && is_elementwise(flow[*next].op);
       next = flow.sole_consumer(*next)) {
    path.push_back(*next);
    if (flow.data_sources(*next) < 2) continue;
    for (const std::size_t node : path) claims.claim(kernel, node);
    return;
  }
}

// Names can be lost on the way, as when one node becomes several. So a product goes to a kernel
// that computes products, and after that a kernel's own name counts before what else it mentions.
void claim_mentioned(Claims& claims, const std::vector<Mentions>& mentions) {
  const auto kinds = {&Mentions::own, &Mentions::origins, &Mentions::results};
  for (const bool only_products : {true, false}) {
    for (const auto kind : kinds) {
      for (std::size_t kernel = 0; kernel < mentions.size(); ++kernel) {
        for (const std::size_t node : mentions[kernel].*kind) {
          if (!only_products ||
              (claims.flow.is_product(node) && names_a_product(claims.kernels[kernel].op)))
            claims.claim(kernel, node);
        }
      }
    }
  }
}

}  // namespace

// A node without a name gets one in the profile, and is found by its turn among those of its type.
std::vector<const ExecutedNode*> pair_with(const std::vector<Kernel>& kernels,
                                           const std::vector<ExecutedNode>& executed) {
  std::map<std::string, const ExecutedNode*> named;
  std::map<std::string, std::deque<const ExecutedNode*>> unnamed;
  for (const ExecutedNode& node : executed) {
    if (node.name.empty()) unnamed[node.op].push_back(&node);
    named[node.name] = &node;
  }
  std::vector<const ExecutedNode*> paired;
  for (const Kernel& kernel : kernels) {
    const ExecutedNode*& node = paired.emplace_back(named[kernel.name]);
    if (node != nullptr || unnamed[kernel.op].empty()) continue;
    node = unnamed[kernel.op].front();
    unnamed[kernel.op].pop_front();
  }
  return paired;
}

void claim_by_names(Claims& claims, const std::vector<ExecutedNode>& executed) {
  const std::vector<Mentions> mentions = find_mentions(claims, executed);
  claim_mentioned(claims, mentions);
  for (std::size_t kernel = 0; kernel < mentions.size(); ++kernel) {
    const auto& [own, origins, results, inputs] = mentions[kernel];
    const std::string& op = claims.kernels[kernel].op;
    Claims::OfKernel& claimed = claims.of[kernel];
    claimed.has_known_end = !results.empty();
    if (claimed.nodes.empty()) {
      const std::vector<std::size_t>& named = own.empty() && !is_conversion(op) ? origins : own;
      if (!named.empty()) claimed.part_of = claims.owners[named[0]];
    } else if (names_a_product(op)) {
      if (!claims.has_product(kernel)) claim_product_before(claims, kernel);
      if (inputs > 1) claim_sum_after(claims, kernel);
    }
  }
}

}  // namespace infermeter
