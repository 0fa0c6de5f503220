#include <algorithm>

#include "runtimes/openvino/ov_loaded_model.hpp"

namespace infermeter::openvino {
namespace {

// The cache is the request's state, or else each past is laid over its present. OpenVINO writes an
// output to a second buffer while an input lies in its first.
class OpenVinoDecoder final : public Decoder {
 public:
  OpenVinoDecoder(const Api& api, DecoderRequest request, const GenerationPlan& plan)
      : api_(api), request_(request), plan_(plan), bytes_(plan.inputs.size()) {
    for (std::size_t i = 0; i < plan.inputs.size(); ++i) {
      const Owned<ov_tensor_t> held = tensor_at(api.infer_request_get_input_tensor_by_index, i);
      api.check(api.tensor_get_element_type(held.get(), &types_.emplace_back()));
      if (api.dtype_of(held.get()) != plan.inputs[i].dtype)
        throw Failure("it holds input '{}' in another type than the file's", plan.inputs[i].name);
      presents_.push_back(position_of(plan.inputs[i].present));
    }
  }

  void empty_cache() override { request_.model.reset_state(); }

  Logits decode(std::span<const std::int64_t> tokens, std::int64_t past) override {
    for (std::size_t i = 0; i < plan_.inputs.size(); ++i) {
      const DecoderInput& input = plan_.inputs[i];
      const bool is_past = input.role == DecoderInput::Role::past;
      if (!is_past) fill_step_input(bytes_[i], plan_, input, tokens, past);
      Shape shape = plan_.spec_of(input, past, std::ssize(tokens) / plan_.batch).shape;
      char* data = bytes_[i].data();
      if (is_past && past > 0) {
        const Owned<ov_tensor_t> present = output_at(presents_[i]);
        data = api_.data_of(present.get());
        shape = api_.shape_of(present.get());
      }
      const Owned<ov_tensor_t> tensor = api_.make(api_.tensor_free, [&](ov_tensor_t** made) {
        return api_.tensor_create_from_host_ptr(types_[i], {std::ssize(shape), shape.data()}, data,
                                                made);
      });
      api_.check(api_.infer_request_set_input_tensor_by_index(request_.request, i, tensor.get()));
    }
    const Duration took = time_of([&] { request_.model.run(); });
    const Owned<ov_tensor_t> logits = output_at(position_of(logits_output));
    return {api_.dtype_of(logits.get()), api_.data_of(logits.get()), api_.shape_of(logits.get()),
            took};
  }

  std::int64_t cache_bytes() override {
    const DType held = plan_.feeds_cache() ? DType::unknown : state_type(api_, request_.compiled);
    return byte_size(held == DType::unknown ? plan_.cache_dtype : held, {plan_.cache_elements});
  }

 private:
  std::size_t position_of(const std::string& output) const {
    return std::ranges::find(plan_.outputs, output) - plan_.outputs.begin();
  }

  template <typename Get>
  Owned<ov_tensor_t> tensor_at(Get get, std::size_t index) const {
    return api_.tensor_at(get, request_.request, index);
  }

  Owned<ov_tensor_t> output_at(std::size_t index) const {
    return tensor_at(api_.infer_request_get_output_tensor_by_index, index);
  }

  const Api& api_;
  DecoderRequest request_;
  const GenerationPlan& plan_;
  // Each input has an entry in these three.
  std::vector<std::string> bytes_;
  std::vector<ov_element_type_e> types_;
  std::vector<std::size_t> presents_;
};

}  // namespace

std::unique_ptr<Decoder> make_decoder(const Api& api, DecoderRequest request,
                                      const GenerationPlan& plan) {
  return std::make_unique<OpenVinoDecoder>(api, request, plan);
}

}  // namespace infermeter::openvino
