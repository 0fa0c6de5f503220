#include "runtimes/executorch/et_loaded_model.hpp"

#include <algorithm>
#include <cstring>
#include <deque>

#include <executorch/extension/module/module.h>
#include <executorch/runtime/backend/interface.h>

#include "base/tensors/torch_types.hpp"
#include "runtimes/support.hpp"

// Only the deprecated calls give a method's own inputs, and the method without a list of outputs.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace infermeter::et {
namespace {

using ::executorch::extension::Module;
using TorchTensor = ::executorch::aten::Tensor;

TensorSpec spec_of(const std::string& name, const TorchTensor& tensor) {
  return {name,
          dtype_of_torch(static_cast<int>(tensor.scalar_type())),
          {tensor.sizes().begin(), tensor.sizes().end()}};
}

// Visits each run of bytes with its places in row-major order and in the tensor, which may have
// its channels last.
template <typename Visit>
void for_each_run(const TorchTensor& tensor, Visit visit) {
  if (std::ranges::is_sorted(tensor.dim_order())) return visit(0, 0, tensor.nbytes());
  const std::size_t width = tensor.element_size();
  for (std::int64_t element = 0; element < tensor.numel(); ++element) {
    std::size_t place = 0;
    for (std::int64_t axis = tensor.dim(), rest = element; axis-- > 0; rest /= tensor.size(axis))
      place += rest % tensor.size(axis) * tensor.strides()[axis];
    visit(element * width, place * width, width);
  }
}

// An input has the caller's shape, in the order of dimensions that the program has planned.
class Input {
 public:
  Input(const Shape& shape, const TorchTensor& planned)
      : sizes_(shape.begin(), shape.end()),
        order_(planned.dim_order().begin(), planned.dim_order().end()),
        strides_(strides_of(sizes_, order_)),
        bytes_(element_count(shape) * planned.element_size(), 0),
        tensor_(planned.scalar_type(), std::ssize(sizes_), sizes_.data(), bytes_.data(),
                order_.data(), strides_.data()) {}

  TorchTensor tensor() { return TorchTensor(&tensor_); }
  void fill(std::string_view values) {
    for_each_run(tensor(), [&](std::size_t from, std::size_t to, std::size_t size) {
      values.copy(&bytes_[to], size, from);
    });
  }

 private:
  using Sizes = std::vector<std::int32_t>;

  static Sizes strides_of(const Sizes& sizes, const std::vector<std::uint8_t>& order) {
    if (sizes.size() != order.size())
      throw Failure("an input must have {} dimensions", order.size());
    Sizes strides(sizes.size());
    std::int32_t stride = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); stride *= sizes.at(*axis++))
      strides.at(*axis) = stride;
    return strides;
  }

  Sizes sizes_;
  std::vector<std::uint8_t> order_;
  Sizes strides_;
  std::string bytes_;
  ::executorch::aten::TensorImpl tensor_;
};

class EtLoadedModel final : public ProfiledModel {
 public:
  EtLoadedModel(const RequestedSettings& settings, const std::vector<TensorSpec>& inputs,
                int threads, bool is_profiled)
      : tracer_(is_profiled ? make_tracer() : nullptr),
        module_(settings.model_path,
                settings.weights_path.empty() ? Row{} : Row{settings.weights_path}),
        effective_{"cpu", settings.model_precision, threads} {
    const CapturedLog log;
    const auto check = [&](runtime::Error error) {
      if (error == runtime::Error::Ok) return;
      const Row lines = split(log.text(), '\n');
      throw Failure("{}", lines.front().empty()
                              ? runtime::to_string(error)
                              : rewritten(lines.front(), {{R"(^[^\]]*\] )", ""}}));
    };
    const std::string name = settings.signature.value_or("forward");
    check(module_.load(runtime::Program::Verification::InternalConsistency));
    const auto meta = module_.method_meta(name);
    check(meta.error());
    note_backends(*meta);
    check(module_.load_method(name, nullptr, tracer_.get()));
    method_ = module_.method(name).get();
    take_inputs(inputs);
    check(set_inputs());
    for (std::size_t i = 0; i < method_->outputs_size(); ++i) {
      copies_.push_back({{settings.outputs.at(i)}});
      const auto output = meta->output_tensor_meta(i);
      if (!output.ok() || output->is_memory_planned()) continue;
      std::string& buffer = unplanned_outputs_.emplace_back(output->nbytes(), 0);
      check(method_->set_output_data_ptr(buffer.data(), buffer.size(), i));
    }
    // A call may overwrite its inputs' planned memory, so each one sets them again.
    effective_.run_moves_inputs = true;
  }

  EffectiveSettings settings() const override { return effective_; }

  void copy_in(const std::vector<Tensor>& inputs) override {
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs_.at(i).fill(inputs[i].bytes.view());
  }

  void run() override {
    runtime::Error error = set_inputs();
    if (error == runtime::Error::Ok) error = method_->execute();
    if (error != runtime::Error::Ok)
      throw Failure("inference failed: {}", runtime::to_string(error));
  }

  void copy_out() override {
    for (std::size_t i = 0; i < copies_.size(); ++i) {
      if (!method_->get_output(i).isTensor()) continue;
      const TorchTensor& output = method_->get_output(i).toTensor();
      HostOutput& copy = copies_[i];
      copy.size_for(spec_of(copy.spec.name, output));
      if (copy.bytes.empty()) continue;
      for_each_run(output, [&](std::size_t to, std::size_t from, std::size_t size) {
        std::memcpy(&copy.bytes[to], output.const_data_ptr<char>() + from, size);
      });
    }
  }

  std::vector<Tensor> outputs() override {
    copy_out();
    return tensors_of(copies_);
  }

  void start_profile() override { tracer_->start(); }
  KernelProfile take_profile() override { return tracer_->finish(); }

 private:
  void note_backends(const runtime::MethodMeta& meta) {
    Row backends;
    for (std::size_t i = 0; i < meta.num_backends(); ++i) {
      const char* backend = meta.get_backend_name(i).get();
      if (runtime::get_backend_class(backend) == nullptr) {
        throw Refusal(
            "the program needs the backend {}, and only XnnpackBackend is there: export it for "
            "XNNPACK",
            backend);
      }
      backends.emplace_back(backend);
    }
    effective_.others["backends"] = backends.empty() ? "none" : join_distinct(backends);
    if (!backends.empty()) return;
    warn(effective_.warnings, "no_backend",
         "The program was exported without a backend, so it runs on ExecuTorch's plain kernels, "
         "often twenty times slower. Export it with the XnnpackPartitioner.");
  }

  // An input that is no tensor was fixed at export, and must be given that value again.
  void take_inputs(const std::vector<TensorSpec>& inputs) {
    for (std::size_t i = 0; i < method_->inputs_size(); ++i) {
      runtime::EValue& value = values_.emplace_back(method_->get_input(i));
      if (!value.isTensor()) continue;
      const TensorSpec& asked = inputs.at(inputs_.size());
      value = inputs_.emplace_back(asked.shape, value.toTensor()).tensor();
      effective_.inputs.push_back(spec_of(asked.name, value.toTensor()));
    }
  }

  runtime::Error set_inputs() { return method_->set_inputs({values_.data(), values_.size()}); }

  std::unique_ptr<Tracer> tracer_;
  Module module_;
  runtime::Method* method_ = nullptr;
  std::deque<Input> inputs_;
  std::vector<runtime::EValue> values_;
  std::deque<std::string> unplanned_outputs_;
  std::vector<HostOutput> copies_;
  EffectiveSettings effective_;
};

}  // namespace

std::unique_ptr<ProfiledModel> load_model(const RequestedSettings& settings,
                                          const std::vector<TensorSpec>& inputs, int threads,
                                          bool is_profiled) {
  return std::make_unique<EtLoadedModel>(settings, inputs, threads, is_profiled);
}

}  // namespace infermeter::et
