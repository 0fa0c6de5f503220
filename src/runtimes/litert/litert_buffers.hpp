#pragma once

#include <vector>

#include "runtimes/litert/litert_model.hpp"

namespace infermeter::litert {

// These are the inputs and outputs of a compiled signature. Lists are in the order of the request.
class Buffers {
 public:
  // Resizes the model to `inputs`.
  Buffers(const Api& api, Handle environment, Handle compiled, const ModelHandle& model,
          const RequestedSettings& settings, const std::vector<TensorSpec>& inputs);

  std::vector<TensorSpec> input_specs() const;
  bool has_inputs_on_host() const { return any_on_host(input_buffers_); }
  bool has_outputs_on_host() const { return any_on_host(output_buffers_); }

  void write(const std::vector<Tensor>& inputs);
  std::vector<Tensor> held_inputs() const;
  void invoke();
  const std::vector<HostOutput>& read();

 private:
  struct Edge {
    TensorSpec spec;
    TensorType type{};
    Owned buffer{nullptr, nullptr};
  };

  std::vector<Edge> edges_of(Handle signature, const Call<Handle, std::size_t*>& count,
                             const Call<Handle, std::size_t, Handle*>& tensor_at) const;
  static std::size_t position_of(const std::string& name, const std::vector<Edge>& edges);
  void resize(const TensorSpec& input, const RequestedSettings& settings);
  void allocate(const std::vector<std::string>& late_outputs);
  Handle allocate(Edge& edge, const Layout& layout, Handle needs, bool is_sized_later);
  std::vector<Layout> output_layouts(bool allocates) const;
  bool any_on_host(const std::vector<Handle>& buffers) const;
  template <typename Use>
  void with_memory(const Edge& edge, int mode, Use use) const;
  std::vector<std::string> text_in(const Edge& edge) const;

  const Api& api_;
  Handle environment_;
  Handle compiled_;
  std::size_t signature_;
  std::vector<Edge> inputs_;
  std::vector<Edge> outputs_;
  Edge fence_;
  std::vector<Handle> input_buffers_;
  std::vector<Handle> output_buffers_;
  std::vector<std::size_t> input_order_;  // Both orders hold positions among the edges.
  std::vector<std::size_t> output_order_;
  std::vector<HostOutput> copies_;
  bool has_late_sizes_ = false;  // An output gets its size while the model runs.
  bool shapes_are_current_ = false;
};

}  // namespace infermeter::litert
