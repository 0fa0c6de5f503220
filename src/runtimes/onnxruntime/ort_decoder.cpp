#include <algorithm>

#include "runtimes/onnxruntime/ort_loaded_model.hpp"

namespace infermeter::ort {
namespace {

// Each step's presents are bound as the next one's pasts, or are one buffer with them.
class OrtDecoder final : public Decoder {
 public:
  OrtDecoder(DecoderSession session, const GenerationPlan& plan)
      : session_(std::move(session)),
        plan_(plan),
        binding_(session_.session),
        bytes_(plan.inputs.size()) {
    binding_.BindOutput(logits_output, host_);
    for (const DecoderInput& input : plan.inputs) {
      if (input.role != DecoderInput::Role::past) continue;
      OrtAllocator* allocator = session_.allocator_for(input.name);
      const Shape shape =
          plan.spec_of(input, plan.updates_cache_in_place ? plan.positions() : 0, 0).shape;
      caches_.push_back({&input, allocator, make_tensor(allocator, input.dtype, shape)});
      binding_.BindOutput(input.present.c_str(), caches_.back().first);
    }
  }

  void empty_cache() override {
    results_.clear();
    for (const Cache& cache : caches_) binding_.BindInput(cache.past->name.c_str(), cache.first);
  }

  Logits decode(std::span<const std::int64_t> tokens, std::int64_t past) override {
    bind_step(tokens, past);
    for (std::size_t i = 0; i < caches_.size() && !plan_.updates_cache_in_place; ++i) {
      const Cache& cache = caches_[i];
      if (past > 0) binding_.BindInput(cache.past->name.c_str(), results_.at(i + 1));
      binding_.BindOutput(cache.past->present.c_str(), cache.allocator->Info(cache.allocator));
    }
    binding_.BindOutput(logits_output, host_);
    results_.clear();
    const Duration took = time_of([&] { session_.run(binding_); });
    results_ = binding_.GetOutputValues();
    const auto info = results_[0].GetTensorTypeAndShapeInfo();
    return {dtype_numbered(info.GetElementType()), results_[0].GetTensorMutableData<char>(),
            info.GetShape(), took};
  }

  std::int64_t cache_bytes() override {
    std::int64_t bytes = 0;
    for (std::size_t i = 0; i < caches_.size(); ++i) {
      bytes += byte_size(caches_[i].past->dtype,
                         results_.at(i + 1).GetTensorTypeAndShapeInfo().GetShape());
    }
    return bytes;
  }

 private:
  struct Cache {
    const DecoderInput* past;
    OrtAllocator* allocator;
    Ort::Value first;  // The prompt gets this, which is empty unless it is updated in place.
  };

  void bind_step(std::span<const std::int64_t> tokens, std::int64_t past) {
    for (std::size_t i = 0; i < plan_.inputs.size(); ++i) {
      const DecoderInput& input = plan_.inputs[i];
      if (input.role == DecoderInput::Role::past) continue;
      fill_step_input(bytes_[i], plan_, input, tokens, past);
      const Shape shape = plan_.spec_of(input, past, std::ssize(tokens) / plan_.batch).shape;
      binding_.BindInput(input.name.c_str(),
                         Ort::Value::CreateTensor(
                             host_, bytes_[i].data(), bytes_[i].size(), shape.data(), shape.size(),
                             static_cast<ONNXTensorElementDataType>(input.dtype)));
    }
  }

  DecoderSession session_;
  const GenerationPlan& plan_;
  Ort::MemoryInfo host_ = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::IoBinding binding_;
  std::vector<std::string> bytes_;
  std::vector<Cache> caches_;
  std::vector<Ort::Value> results_;  // These are the logits, and then each cache.
};

}  // namespace

std::unique_ptr<Decoder> make_decoder(DecoderSession session, const GenerationPlan& plan) {
  return std::make_unique<OrtDecoder>(std::move(session), plan);
}

}  // namespace infermeter::ort
