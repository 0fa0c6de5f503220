#include "runtimes/litert/litert_buffers.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "runtimes/litert/litert_loaded_model.hpp"

namespace infermeter::litert {
namespace {

// LiteRT lays out a tensor of text as the count, where each string starts and the last one ends,
// all as int32, and then the characters. Both functions throw Failure.
std::string packed_text(const std::vector<std::string>& strings) {
  std::string bytes;
  const auto add = [&](std::size_t number) {
    if (number > std::numeric_limits<std::int32_t>::max())
      throw Failure("a tensor of text is past LiteRT's limit of 2 GiB");
    const auto narrow = static_cast<std::int32_t>(number);
    bytes.append(reinterpret_cast<const char*>(&narrow), sizeof narrow);
  };
  add(strings.size());
  std::size_t place = (strings.size() + 2) * sizeof(std::int32_t);
  add(place);
  for (const std::string& element : strings) add(place += element.size());
  for (const std::string& element : strings) bytes += element;
  return bytes;
}

std::vector<std::string> unpacked_text(std::string_view bytes) {
  const auto number_at = [&](std::size_t index) {
    std::uint32_t number = 0;
    const std::size_t place = index * sizeof number;
    if (place + sizeof number <= bytes.size())
      bytes.copy(reinterpret_cast<char*>(&number), sizeof number, place);
    if (number > bytes.size()) throw Failure("it gave a damaged tensor of text");
    return number;
  };
  std::vector<std::string> strings;
  for (std::size_t i = 1; i <= number_at(0); ++i)
    strings.emplace_back(bytes.substr(number_at(i), number_at(i + 1) - number_at(i)));
  return strings;
}

DType dtype_of(int element_type) {
  using enum DType;
  constexpr std::array types{unknown, float32,   int32,  uint8,   int64,   string,     boolean,
                             int16,   complex64, int8,   float16, float64, complex128, uint64,
                             unknown, unknown,   uint32, uint16,  int4,    bfloat16};
  return element_type < std::ssize(types) ? types.at(element_type) : unknown;
}

Shape shape_of(const Layout& layout) {
  return {layout.dimensions.begin(), layout.dimensions.begin() + layout.rank};
}

}  // namespace

Buffers::Buffers(const Api& api, Handle environment, Handle compiled, const ModelHandle& model,
                 const RequestedSettings& settings, const std::vector<TensorSpec>& inputs)
    : api_(api), environment_(environment), compiled_(compiled), signature_(model.signature()) {
  Handle signature = api.signature.get(model.handle(), signature_);
  inputs_ = edges_of(signature, api.input_count, api.input_tensor);
  outputs_ = edges_of(signature, api.output_count, api.output_tensor);
  for (const TensorSpec& input : inputs) {
    input_order_.push_back(position_of(input.name, inputs_));
    resize(input, settings);
  }
  allocate(model.late_outputs());
  for (const std::string& name : settings.outputs) {
    output_order_.push_back(position_of(name, outputs_));
    copies_.push_back({outputs_[output_order_.back()].spec});
  }
  if (!uses_gpu(settings) || inputs_.empty() || has_inputs_on_host()) return;
  fence_.type = {1, {.rank = 1, .dimensions = {4}}};
  fence_.buffer =
      api.own("TensorBuffer",
              api.create_sized_buffer.get(environment, api.buffer_type.get<int>(input_buffers_[0]),
                                          &fence_.type, 4 * sizeof(float)));
}

template <typename Use>
void Buffers::with_memory(const Edge& edge, int mode, Use use) const {
  void* memory = nullptr;
  api_.lock(edge.buffer.get(), &memory, mode);
  use(static_cast<char*>(memory));
  api_.unlock(edge.buffer.get());
}

std::vector<TensorSpec> Buffers::input_specs() const {
  return transformed(input_order_, [&](std::size_t position) { return inputs_[position].spec; });
}

void Buffers::write(const std::vector<Tensor>& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Edge& edge = inputs_[input_order_[i]];
    const bool is_text = edge.spec.dtype == DType::string;
    const std::string text = is_text ? packed_text(inputs[i].strings) : "";
    // LiteRT takes the whole buffer for the text.
    if (is_text && api_.packed_size.get<std::size_t>(edge.buffer.get()) != text.size()) {
      edge.buffer = api_.own("TensorBuffer", api_.create_sized_buffer.get(environment_, host_memory,
                                                                          &edge.type, text.size()));
      input_buffers_[input_order_[i]] = edge.buffer.get();
    }
    const std::string_view bytes = is_text ? text : inputs[i].bytes.view();
    with_memory(edge, lock_to_write, [&](char* memory) { bytes.copy(memory, bytes.size()); });
  }
  // A write is only queued. Reading a value back has to wait for that queue.
  if (fence_.buffer) with_memory(fence_, lock_to_read, [](char* /*memory*/) {});
}

std::vector<Tensor> Buffers::held_inputs() const {
  std::vector<Tensor> inputs;
  for (const std::size_t position : input_order_) {
    const Edge& edge = inputs_[position];
    Tensor& input = inputs.emplace_back(Tensor{edge.spec});
    if (edge.spec.dtype == DType::string) input.strings = text_in(edge);
    with_memory(edge, lock_to_read, [&](char* memory) {
      input.bytes = Blob({memory, memory + byte_size(edge.spec.dtype, edge.spec.shape)});
    });
  }
  return inputs;
}

void Buffers::invoke() {
  shapes_are_current_ = false;
  api_.run(compiled_, signature_, input_buffers_.size(), input_buffers_.data(),
           output_buffers_.size(), output_buffers_.data());
}

const std::vector<HostOutput>& Buffers::read() {
  if (has_late_sizes_ && !std::exchange(shapes_are_current_, true)) {
    const std::vector<Layout> layouts = output_layouts(false);
    for (std::size_t i = 0; i < copies_.size(); ++i)
      copies_[i].spec.shape = shape_of(layouts[output_order_[i]]);
  }
  for (std::size_t i = 0; i < copies_.size(); ++i) {
    HostOutput& copy = copies_[i];
    const Edge& edge = outputs_[output_order_[i]];
    if (copy.spec.dtype == DType::string) copy.strings = text_in(edge);
    const std::size_t size = byte_size(copy.spec.dtype, copy.spec.shape);
    with_memory(edge, lock_to_read, [&](char* memory) { copy.bytes.assign(memory, size); });
  }
  return copies_;
}

std::vector<std::string> Buffers::text_in(const Edge& edge) const {
  const auto size = api_.packed_size.get<std::size_t>(edge.buffer.get());
  std::vector<std::string> strings;
  with_memory(edge, lock_to_read, [&](char* memory) { strings = unpacked_text({memory, size}); });
  return strings;
}

std::vector<Buffers::Edge> Buffers::edges_of(
    Handle signature, const Call<Handle, std::size_t*>& count,
    const Call<Handle, std::size_t, Handle*>& tensor_at) const {
  std::vector<Edge> edges(count.get<std::size_t>(signature));
  for (std::size_t i = 0; i < edges.size(); ++i) {
    Handle tensor = tensor_at.get(signature, i);
    Edge& edge = edges[i];
    edge.type = api_.tensor_type.get<TensorType>(tensor);
    edge.spec = {api_.tensor_name.get<const char*>(tensor), dtype_of(edge.type.element_type)};
    if (edge.spec.dtype == DType::unknown)
      throw Failure("'{}' is of a type that cannot be exchanged with it", edge.spec.name);
  }
  return edges;
}

std::size_t Buffers::position_of(const std::string& name, const std::vector<Edge>& edges) {
  const auto edge = std::ranges::find(edges, name, [](const Edge& each) { return each.spec.name; });
  if (edge == edges.end()) throw Failure("its signature has no tensor '{}'", name);
  return edge - edges.begin();
}

void Buffers::resize(const TensorSpec& input, const RequestedSettings& settings) {
  const std::size_t position = position_of(input.name, inputs_);
  if (shape_of(api_.input_layout.get<Layout>(compiled_, signature_, position)) == input.shape)
    return;
  if (settings.device != "cpu") {
    throw Failure(
        "its accelerator compiles for the shapes that the file has, and cannot resize '{}'",
        input.name);
  }
  const std::vector<int> sizes(input.shape.begin(), input.shape.end());
  api_.resize(compiled_, signature_, position, sizes.data(), sizes.size());
}

std::vector<Layout> Buffers::output_layouts(bool allocates) const {
  std::vector<Layout> layouts(outputs_.size());
  api_.output_layouts(compiled_, signature_, layouts.size(), layouts.data(), allocates);
  return layouts;
}

void Buffers::allocate(const std::vector<std::string>& late_outputs) {
  const std::vector<Layout> layouts = output_layouts(true);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    input_buffers_.push_back(allocate(inputs_[i],
                                      api_.input_layout.get<Layout>(compiled_, signature_, i),
                                      api_.input_needs.get(compiled_, signature_, i), false));
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const TensorSpec& spec = outputs_[i].spec;
    const bool is_sized_later = spec.dtype == DType::string || has(late_outputs, spec.name);
    has_late_sizes_ |= is_sized_later;
    output_buffers_.push_back(allocate(
        outputs_[i], layouts[i], api_.output_needs.get(compiled_, signature_, i), is_sized_later));
  }
}

Handle Buffers::allocate(Edge& edge, const Layout& layout, Handle needs, bool is_sized_later) {
  edge.type.layout = layout;
  edge.spec.shape = shape_of(layout);
  // Memory that stays untouched costs nothing, and LiteRT would clear its own.
  constexpr std::size_t room = 1U << 30U;
  Handle buffer = nullptr;
  if (is_sized_later) {
    void* memory = mmap(nullptr, room, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
      throw Failure("no room for '{}': {}", edge.spec.name, system_error_text());
    buffer =
        api_.wrap_memory.get(&edge.type, memory, room, [](void* mapped) { munmap(mapped, room); });
  } else if (edge.spec.dtype == DType::string) {
    const std::vector<std::string> empty(element_count(edge.spec.shape));
    buffer = api_.create_sized_buffer.get(environment_, host_memory, &edge.type,
                                          packed_text(empty).size());
  } else {
    buffer = api_.create_buffer.get(environment_, &edge.type, needs);
  }
  edge.buffer = api_.own("TensorBuffer", buffer);
  if (api_.packed_size.get<std::size_t>(buffer) <
      static_cast<std::size_t>(byte_size(edge.spec.dtype, edge.spec.shape))) {
    throw Failure("its buffer for '{}' is too small", edge.spec.name);
  }
  return buffer;
}

bool Buffers::any_on_host(const std::vector<Handle>& buffers) const {
  return std::ranges::any_of(
      buffers, [&](Handle buffer) { return api_.buffer_type.get<int>(buffer) == host_memory; });
}

}  // namespace infermeter::litert
