#include <cctype>

#include "runtimes/llama.cpp/llama_loaded_model.hpp"

namespace infermeter::llama {
namespace {

bool only_renames(const ggml_tensor& node) {
  return node.op == GGML_OP_NONE || node.op == GGML_OP_VIEW || node.op == GGML_OP_RESHAPE ||
         node.op == GGML_OP_PERMUTE || node.op == GGML_OP_TRANSPOSE;
}

// Returns the name of the weights that the node uses, as "blk.3.attn_q", or "".
std::string weights_of(const ggml_tensor& node) {
  constexpr std::string_view ending = ".weight";
  for (const ggml_tensor* source : node.src) {
    const std::string_view name = source != nullptr ? source->name : "";
    if (name.ends_with(ending)) return std::string(name.substr(0, name.size() - ending.size()));
  }
  return "";
}

// A node within a block is named like "Qcur-3", unless it has no name of its own.
std::optional<std::string> module_told_by(const ggml_tensor& node, const std::string& weights) {
  if (weights.starts_with("blk.")) return weights.substr(0, weights.find('.', 4));
  const std::string_view name = node.name;
  const std::size_t dash = name.rfind('-');
  if (dash != std::string::npos && std::isdigit(node.name[dash + 1]) != 0)
    return fmt::format("blk.{}", std::atoi(&node.name[dash + 1]));
  return weights.empty() ? std::nullopt : std::optional(weights);
}

}  // namespace

Profiler::Profiler(const Api& api, llama_context_params& context) : api_(api) {
  context.cb_eval_user_data = this;
  context.cb_eval = [](ggml_tensor* node, bool is_before, void* profiler) {
    auto& self = *static_cast<Profiler*>(profiler);
    const Duration now = system_clock().now();
    if (is_before) {
      self.node_start_ = now;
      return !only_renames(*node);
    }
    self.note(*node, now - self.node_start_);
    return true;
  };
}

void Profiler::note(const ggml_tensor& node, Duration time) {
  const std::string weights = weights_of(node);
  module_ = module_told_by(node, weights).value_or(module_);
  const bool is_product = node.op == GGML_OP_MUL_MAT || node.op == GGML_OP_MUL_MAT_ID;
  const std::string op = api_.ggml_op_desc(&node);
  const std::string name = is_product && !weights.empty() ? weights : module_ + "." + op;
  const auto [known, is_new] = positions_.try_emplace(name, call_.size());
  if (is_new)
    call_.emplace_back(Kernel{.name = name, .op = op, .may_stand_alone = true, .module = module_},
                       0);
  auto& [kernel, us] = call_[known->second];
  us += to_ms(time) * 1e3;
  // Fused attention skips what the mask hides, so its shapes do not tell its work.
  if (node.op != GGML_OP_FLASH_ATTN_EXT) kernel.macs = kernel.macs.value_or(0);
  if (!is_product) return;
  kernel.macs.value() += static_cast<double>(node.src[0]->ne[0] * api_.ggml_nelements(&node));
  const std::string type = lower_case(api_.ggml_type_name(node.src[0]->type));
  kernel.precision = type.starts_with('f') ? "fp" + type.substr(1) : type;
}

void Profiler::end_call() {
  if (writer_) {
    writer_->begin_call();
    for (auto& [kernel, us] : call_) writer_->add(std::move(kernel), us);
  }
  call_.clear();
  positions_.clear();
  module_.clear();
}

}  // namespace infermeter::llama
