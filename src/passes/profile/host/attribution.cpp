#include "passes/profile/host/attribution.hpp"

#include "base/text.hpp"
#include "passes/profile/host/claims.hpp"

namespace infermeter {
namespace {

// An activation or an addition that no kernel names was fused into the last product before it.
void claim_followers(Claims& claims) {
  const Flow& flow = claims.flow;
  for (std::size_t node = 0; node < flow.size(); ++node) {
    const auto owner = claims.owners[node];
    const auto next = flow.sole_consumer(node);
    if (!owner || !next || claims.of[*owner].has_known_end) continue;
    const auto ran_by_then = [&](std::size_t producer) { return claims.owners[producer] <= owner; };
    if (is_elementwise(flow[*next].op) &&
        std::ranges::all_of(flow.data_producers(*next), ran_by_then) &&
        (claims.has_product(*owner) || names_a_product(claims.kernels[*owner].op)))
      claims.claim(*owner, *next);
  }
}

// A product that no kernel names may be dead, or the twin of another, and must not add its MACs to
// a kernel that is known to do something else.
bool may_hide_products(const Claims& claims, std::size_t kernel) {
  const std::string plain = plain_op(claims.kernels[kernel].op);
  return contains(plain, "attention") || contains(plain, "subgraph");
}

// Any other was fused into what follows it, or costs nothing.
void claim_remainder(Claims& claims) {
  const Flow& flow = claims.flow;
  const std::vector<bool> is_from_sizes = computed_from_sizes(flow);
  const auto join = [&](std::size_t node, const std::vector<std::size_t>& neighbours) {
    for (const std::size_t neighbour : neighbours) {
      const auto owner = claims.owners[neighbour];
      if (owner && (!flow.is_product(node) || may_hide_products(claims, *owner)))
        claims.claim(*owner, node);
    }
  };
  for (std::size_t node = flow.size(); node-- > 0;) {
    const bool is_folded_product =
        flow.is_product(node) && (flow.is_constant(node) || is_from_sizes[node]);
    if (flow[node].op != "Constant" && !is_folded_product) join(node, flow.consumers(node));
  }
  for (std::size_t node = 0; node < flow.size(); ++node) {
    if (!flow.is_product(node) && flow.data_sources(node) == 1)
      join(node, flow.data_producers(node));
  }
}

// Kernels that compute products of which none is known share one row with all that they may be.
void place_lost_products(const Claims& claims, std::vector<Attribution>& rows) {
  const auto is_lost = [&](const Attribution& row) {
    const std::string op = plain_op(claims.kernels[row.kernels[0]].op);
    const bool is_recurrent =
        op.starts_with("lstm") || op.starts_with("gru") || op.starts_with("rnn");
    return row.kind == "unmapped" && (names_a_product(op) || is_recurrent);
  };
  std::vector<std::size_t> products;
  for (std::size_t node = 0; node < claims.flow.size(); ++node) {
    if (!claims.owners[node] && claims.flow.is_product(node)) products.push_back(node);
  }
  const auto first = std::ranges::find_if(rows, is_lost);
  if (first == rows.end() || products.empty()) {
    for (const std::size_t node : products) rows.push_back({"no_kernel", {}, {node}});
    return;
  }
  first->nodes = products;
  for (auto row = first + 1; row != rows.end(); ++row) {
    if (is_lost(*row))
      first->kernels.insert(first->kernels.end(), row->kernels.begin(), row->kernels.end());
  }
  rows.erase(std::remove_if(first + 1, rows.end(), is_lost), rows.end());
}

std::string kind_of(const Kernel& kernel, const Claims::OfKernel& claimed) {
  if (kernel.clue == Kernel::Clue::block) return "block";
  if (!claimed.nodes.empty() || kernel.may_stand_alone) return "nodes";
  return is_conversion(kernel.op) ? "conversion" : "unmapped";
}

}  // namespace

std::vector<Attribution> attribute(const Flow& flow, const std::vector<Kernel>& kernels,
                                   const std::vector<ExecutedNode>& executed,
                                   const std::vector<std::string>& cpu_nodes) {
  Claims claims{flow, kernels};
  claim_by_names(claims, executed);
  claim_by_order(claims, cpu_nodes);
  claim_followers(claims);
  claim_remainder(claims);

  std::vector<Attribution> rows(kernels.size());
  for (std::size_t kernel = 0; kernel < kernels.size(); ++kernel) {
    rows[kernel].kind = kind_of(kernels[kernel], claims.of[kernel]);
    rows[kernel].nodes = claims.of[kernel].nodes;
    if (!rows[kernel].nodes.empty()) rows[kernel].first_named = rows[kernel].nodes[0];
    std::ranges::sort(rows[kernel].nodes);
    rows[claims.of[kernel].part_of.value_or(kernel)].kernels.push_back(kernel);
  }
  std::erase_if(rows, [](const Attribution& row) { return row.kernels.empty(); });
  place_lost_products(claims, rows);
  return rows;
}

}  // namespace infermeter
