#include <fmt/core.h>

#include <map>

#include "base/text.hpp"
#include "passes/profile/host/claims.hpp"
#include "prepare/edge_tpu.hpp"

namespace infermeter {
namespace {

// Whether a kernel's type, or the types strung together in a fused one's, has the node's.
bool mentions_type(const Kernel& kernel, const std::string& node_op) {
  static const std::multimap<std::string, std::string> kernels_of{
      {"relu", "clamp"},
      {"reluto", "clamp"},
      {"relunto", "clamp"},
      {"logistic", "sigmoid"},
      {"expanddims", "reshape"},
      {"squeeze", "reshape"},
      {"quantize", "convert"},
      {"dequantize", "convert"},
      {"stridedslice", "slice"},
      {"concatenation", "concat"},
      {"concatenation", "copy"},
      {"split", "copy"},
      {"sqrt", "squareroot"},
      {"maxpoold", "maxpool"},
      {"averagepoold", "averagepool"},
      {"averagepool", "avgpool"},
      {"globalaveragepool", "mean"},
      {"reducemean", "mean"},
      {"batchnormalization", "multiply"},
      {"batchnormalization", "divide"},
      {"layernormalization", "mvn"},
      {"instancenormalization", "mvn"},
      {"groupnormalization", "mvn"},
      {"padv", "pad"},
      {"averagepoold", "avgpool"},
      {"sum", "reducesum"},
      {"pow", "power"}};
  const std::string plain = plain_op(kernel.op.substr(0, kernel.op.find('(')));
  const std::string type = plain_op(node_op);
  if (plain == "subgraph") return is_elementwise(node_op);
  const auto [first, last] = kernels_of.equal_range(type);
  return contains(plain, type) ||
         std::any_of(first, last, [&](const auto& pair) { return contains(plain, pair.second); });
}

// Whether each of a node's first so many tensors has an operand of its size to itself.
bool has_operands(const Kernel& kernel, const std::vector<Flow::Source>& sources,
                  std::size_t count) {
  if (sources.size() < count) return false;
  std::vector<std::int64_t> sizes = kernel.operand_sizes;
  for (std::size_t i = 0; i < count; ++i) {
    const std::optional<Extent>& extent = sources[i].extent;
    if (!extent || (i > 0 && sources[i].tensor == sources[0].tensor)) continue;
    const auto operand = std::ranges::find(sizes, extent->elements);
    if (operand == sizes.end()) return false;
    sizes.erase(operand);
  }
  return true;
}

class OrderMatcher {
 public:
  explicit OrderMatcher(Claims& claims) : claims_(claims), flow_(claims.flow) {
    const auto is_product = [](const Kernel& kernel) { return names_a_product(kernel.op); };
    auto spare_kernels = std::ranges::count_if(claims.kernels, is_product);
    for (std::size_t node = 0; node < flow_.size(); ++node)
      spare_kernels -= flow_.is_product(node) && !flow_.is_constant(node) ? 1 : 0;
    skips_dead_nodes_ = spare_kernels < 0;
  }

  // If the counts differ, a product was dropped or merged, and all later ones are off by one.
  void doubt_order_unless_all_ran() {
    bool all_ran = true;
    for (std::size_t node = 0; node < flow_.size(); ++node)
      all_ran &= claims_.owners[node] || !flow_.is_product(node) || is_left_out(node);
    for (const std::size_t node : all_ran ? std::vector<std::size_t>{} : known_by_order_alone_)
      std::erase(claims_.of[std::exchange(claims_.owners[node], std::nullopt).value()].nodes, node);
  }

  void match(std::size_t kernel, const std::vector<std::string>& cpu_nodes) {
    kernel_ = kernel;
    const Kernel& self = claims_.kernels[kernel];
    if (!claims_.of[kernel].nodes.empty() || claims_.of[kernel].part_of) {
      next_node_ = 0;
    } else if (self.clue == Kernel::Clue::block) {
      claim_block(cpu_nodes);
    } else if (!self.operand_sizes.empty()) {
      // What a runtime inserts has the sizes of its neighbours.
      if (self.clue == Kernel::Clue::order || !is_conversion(self.op)) claim_by_sizes(self);
    } else if (self.clue == Kernel::Clue::order) {
      claim_next_in_order(self);
    } else if (names_a_product(self.op)) {
      // Its runtime may have changed the order, so only a sole candidate is certain.
      const auto products = ready([&](std::size_t node) { return flow_.is_product(node); });
      if (products.size() == 1) claims_.claim(kernel, products[0]);
    }
  }

 private:
  bool is_left_out(std::size_t node) const {
    return flow_.is_constant(node) || (skips_dead_nodes_ && flow_.is_dead(node));
  }

  bool has_run(std::size_t node) const {
    return claims_.owners[node] && claims_.owners[node] <= kernel_;
  }

  // The unclaimed nodes that could run now. Any node before them but a product may have been fused.
  template <typename Wanted>
  std::vector<std::size_t> ready(Wanted wanted) const {
    std::vector<bool> holds_back(flow_.size());
    std::vector<std::size_t> nodes;
    for (std::size_t node = 0; node < flow_.size(); ++node) {
      if (has_run(node) || is_left_out(node)) continue;
      const bool waits = std::ranges::any_of(flow_.sources(node), [&](const Flow::Source& source) {
        return source.producer && holds_back[*source.producer];
      });
      holds_back[node] = waits || claims_.owners[node] || flow_.is_product(node);
      if (!waits && !claims_.owners[node] && wanted(node)) nodes.push_back(node);
    }
    return nodes;
  }

  bool has_its_inputs(std::size_t node) const {
    return std::ranges::all_of(flow_.data_producers(node),
                               [&](std::size_t producer) { return has_run(producer); });
  }

  void claim_block(const std::vector<std::string>& cpu_nodes) {
    for (std::size_t node = 0; node < flow_.size(); ++node) {
      const Operator& self = flow_[node];
      const auto runs_later = [&](std::size_t producer) {
        return !has_run(producer) && (claims_.owners[producer] || passed_over_.contains(producer));
      };
      if (has(cpu_nodes, fmt::format("{} '{}'", self.op, self.name)) ||
          std::ranges::any_of(flow_.data_producers(node), runs_later)) {
        passed_over_.insert(node);
      } else if (!flow_.is_constant(node) && claims_.claim(kernel_, node) &&
                 self.op == edge_tpu_operator) {
        break;
      }
    }
    passed_over_.clear();
    next_node_ = 0;
  }

  // As XNNPACK has them: in the file's order, within each stretch that it took.
  void claim_next_in_order(const Kernel& kernel) {
    const bool is_product = names_a_product(kernel.op);
    for (const std::size_t node : ready([](std::size_t /*any*/) { return true; })) {
      if (flow_.is_product(node) != is_product) {
        if (is_product) continue;
        break;
      }
      if (!is_product && (node < next_node_ || !mentions_type(kernel, flow_[node].op))) continue;
      claims_.claim(kernel_, node);
      next_node_ = node;
      if (is_product) known_by_order_alone_.push_back(node);
      return;
    }
    // An operator's own activation, or one more copy of a concatenation's.
    if (kernel_ > 0 &&
        (kernel.op.starts_with("Clamp") || kernel.op == claims_.kernels[kernel_ - 1].op)) {
      const Claims::OfKernel& before = claims_.of[kernel_ - 1];
      claims_.of[kernel_].part_of = before.nodes.empty() ? before.part_of : kernel_ - 1;
    }
  }

  // A node with the elementwise ones that follow it. TVM runs them where the last of those was.
  void claim_by_sizes(const Kernel& kernel) {
    std::vector<std::size_t> candidates = ready([&](std::size_t node) {
      const std::vector<Flow::Source>& sources = flow_.sources(node);
      if (!names_a_product(kernel.op))
        return !flow_.is_product(node) && has_operands(kernel, sources, 1) &&
               mentions_type(kernel, flow_[node].op);
      return flow_.is_product(node) && has_operands(kernel, sources, 2);
    });
    // What is fused into it may change the result's size, so that only decides between several.
    const auto gives_other_size = [&](std::size_t node) {
      return std::ranges::none_of(flow_[node].outputs, [&](const Port& output) {
        return output.extent().value_or(Extent{}).elements == kernel.operand_sizes.back();
      });
    };
    if (!std::ranges::all_of(candidates, gives_other_size))
      std::erase_if(candidates, gives_other_size);
    if (candidates.empty()) return;
    // Of two that meet in one addition, the first takes it in, and so runs last.
    const std::size_t chosen = *std::ranges::min_element(candidates, {}, [&](std::size_t node) {
      const std::vector<std::size_t> tail = elementwise_tail(node);
      return std::pair(tail.empty() ? node : tail.back(),
                       names_a_product(kernel.op) ? flow_.size() - node : node);
    });
    claims_.claim(kernel_, chosen);
    for (const std::size_t node : elementwise_tail(chosen)) {
      if (!has_its_inputs(node) || !mentions_type(kernel, flow_[node].op)) break;
      claims_.claim(kernel_, node);
    }
  }

  std::vector<std::size_t> elementwise_tail(std::size_t node) const {
    std::vector<std::size_t> tail;
    for (auto next = flow_.sole_consumer(node); next && is_elementwise(flow_[*next].op);
         next = flow_.sole_consumer(*next))
      tail.push_back(*next);
    return tail;
  }

  Claims& claims_;
  const Flow& flow_;
  std::size_t kernel_ = 0;
  std::size_t next_node_ = 0;
  std::set<std::size_t> passed_over_;
  bool skips_dead_nodes_ = false;
  std::vector<std::size_t> known_by_order_alone_;  // These nodes are products.
};

}  // namespace

void claim_by_order(Claims& claims, const std::vector<std::string>& cpu_nodes) {
  OrderMatcher matcher(claims);
  for (std::size_t kernel = 0; kernel < claims.kernels.size(); ++kernel)
    matcher.match(kernel, cpu_nodes);
  matcher.doubt_order_unless_all_ran();
}

}  // namespace infermeter
