#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/tensors/generation_plan.hpp"
#include "model/formats.hpp"

// A GGUF file has a header, values by key, a list of tensors, and then their data. It has no graph.
namespace infermeter::gguf_format {
namespace {

// A tensor's elements are stored in blocks.
struct TensorType {
  std::string_view precision;
  std::int64_t block_elements = 1;
  std::int64_t block_bytes = 0;
};

const std::map<std::uint32_t, TensorType> tensor_types{
    {0, {"fp32", 1, 4}},        {1, {"fp16", 1, 2}},        {2, {"q4_0", 32, 18}},
    {3, {"q4_1", 32, 20}},      {6, {"q5_0", 32, 22}},      {7, {"q5_1", 32, 24}},
    {8, {"q8_0", 32, 34}},      {10, {"q2_k", 256, 84}},    {11, {"q3_k", 256, 110}},
    {12, {"q4_k", 256, 144}},   {13, {"q5_k", 256, 176}},   {14, {"q6_k", 256, 210}},
    {16, {"iq2_xxs", 256, 66}}, {17, {"iq2_xs", 256, 74}},  {18, {"iq3_xxs", 256, 98}},
    {19, {"iq1_s", 256, 50}},   {20, {"iq4_nl", 32, 18}},   {21, {"iq3_s", 256, 110}},
    {22, {"iq2_s", 256, 82}},   {23, {"iq4_xs", 256, 136}}, {26, {"int32", 1, 4}},
    {29, {"iq1_m", 256, 56}},   {30, {"bf16", 1, 2}},       {34, {"tq1_0", 256, 54}},
    {35, {"tq2_0", 256, 66}},   {39, {"mxfp4", 32, 17}},    {40, {"nvfp4", 64, 36}},
    {41, {"q1_0", 128, 18}},    {42, {"q2_0", 64, 18}}};

class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes), size_(bytes.size()) {}

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size())
      throw BadInput("it is truncated or damaged: it ends after {} bytes, in its header", size_);
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }
  std::uint64_t number(std::size_t width) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(width).data(), width);
    return value;
  }
  std::int64_t size() { return std::min<std::uint64_t>(number(8), INT64_MAX); }
  std::string_view text() { return take(number(8)); }
  std::int64_t position() const { return size_ - rest_.size(); }

 private:
  std::string_view rest_;
  std::size_t size_;
};

// Of a list, such as a count for each layer, the least entry is kept.
struct Values {
  std::map<std::string, std::int64_t> numbers;
  std::string architecture;

  void read(Cursor& cursor, const std::string& key, std::uint64_t type, bool is_in_list) {
    constexpr std::uint64_t text = 8;
    constexpr std::uint64_t list = 9;
    constexpr auto widths = std::to_array<std::size_t>({1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8});
    if (type >= widths.size() || (type == list && is_in_list))
      throw BadInput("it is damaged: the value of '{}' is of an unknown type", key.substr(0, 100));
    if (type == text) {
      const std::string_view value = cursor.text();
      if (key == "general.architecture") architecture = value;
    } else if (type == list) {
      const std::uint64_t element = cursor.number(4);
      for (std::int64_t left = cursor.size(); left > 0; --left) read(cursor, key, element, true);
    } else {
      const std::int64_t value = std::min<std::uint64_t>(cursor.number(widths[type]), INT64_MAX);
      std::int64_t& least = numbers.try_emplace(key, value).first->second;
      least = std::min(least, value);
    }
  }

  std::optional<std::int64_t> at(const std::string& key) const {
    return numbers.contains(key) ? std::optional(numbers.at(key)) : std::nullopt;
  }
  std::optional<std::int64_t> own(const std::string& key) const {
    return at(architecture + "." + key);
  }
};

struct Weights {
  std::int64_t parameters = 0;
  std::int64_t bytes = 0;  // The data reaches this far.
  std::optional<std::int64_t> vocabulary;
  std::map<std::string, std::int64_t> by_precision;  // This counts the layers' weights.

  void read(Cursor& cursor) {
    const std::string_view name = cursor.text();
    const std::uint64_t rank = cursor.number(4);
    if (rank > 4) throw BadInput("it is damaged: a tensor has {} dimensions", rank);
    Shape shape(rank);
    for (std::int64_t& size : shape) size = cursor.size();
    const auto number = static_cast<std::uint32_t>(cursor.number(4));
    if (!tensor_types.contains(number))
      throw BadInput("its tensor '{:.100}' is of the unknown type {}", name, number);
    const TensorType& type = tensor_types.at(number);
    const std::int64_t elements = element_count(shape);
    bytes = std::max(
        bytes, saturating_sum(cursor.size(), saturating_product(elements / type.block_elements,
                                                                type.block_bytes)));
    parameters = saturating_sum(parameters, elements);
    if (name == "token_embd.weight" && rank == 2) vocabulary = shape[1];
    std::int64_t& count = by_precision[std::string(type.precision)];
    if (name.starts_with("blk.") && rank > 1) count = saturating_sum(count, elements);
  }
};

LanguageFacts facts_of(const Values& values, const Weights& weights) {
  const std::int64_t heads = values.own("attention.head_count").value_or(0);
  const std::int64_t key_size =
      values.own("attention.key_length")
          .value_or(heads > 0 ? values.own("embedding_length").value_or(0) / heads : 0);
  const std::int64_t value_size = values.own("attention.value_length").value_or(key_size);
  return {
      .context = values.own("context_length"),
      .vocabulary = weights.vocabulary,
      .cache_per_position = element_count({values.own("block_count").value_or(0),
                                           values.own("attention.head_count_kv").value_or(heads),
                                           saturating_sum(key_size, value_size)}),
      .window = values.own("attention.sliding_window")};
}

class GgufModel final : public Model {
 public:
  GgufModel(const Values& values, const Weights& weights)
      : facts_(facts_of(values, weights)),
        architecture_(values.architecture),
        parameters_(weights.parameters),
        precision_(std::ranges::max_element(weights.by_precision, {}, [](const auto& each) {
                     return each.second;
                   })->first) {
    inputs_ = {{prompt_input, DType::int64, {{{.name = "batch"}, {.name = "tokens"}}}}};
  }

  std::optional<LanguageFacts> language_facts() const override { return facts_; }

  Graph analyse(const std::vector<Port>& inputs,
                const std::map<std::string, Tensor>& /*values*/) const override {
    const Dimension batch = inputs.at(0).dimensions.value().at(0);
    return {.outputs = {{logits_output, DType::float32, {{batch, {facts_.vocabulary}}}}},
            .operators = {{.name = "model",
                           .op = architecture_,
                           .macs = Count::unknown("a GGUF file has no graph: `layers` counts them"),
                           .parameters = {parameters_}}},
            .precision = precision_};
  }

 private:
  LanguageFacts facts_;
  std::string architecture_;
  std::int64_t parameters_;
  std::string precision_;
};

void require_one_decoder(const Values& values, const Weights& weights) {
  if (values.at("split.count") > 1)
    throw BadInput("it is one part of several: join them with `llama-gguf-split --merge`");
  const bool is_decoder =
      values.own("attention.causal") != 0 && !values.own("decoder_start_token_id");
  if (!(weights.vocabulary > 0) || !is_decoder)
    throw BadInput("it holds no decoder that generates tokens, but a model of the kind '{:.100}'",
                   values.architecture);
}

}  // namespace

ModelFile read(const ModelBytes& file) {
  Cursor cursor(file.graph);
  cursor.take(4);
  if (const std::uint64_t version = cursor.number(4); version != 2 && version != 3)
    throw BadInput("it has GGUF's version {}, and only 2 and 3 are read", version);
  const std::int64_t tensors = cursor.size();
  Values values;
  for (std::int64_t left = cursor.size(); left > 0; --left) {
    const std::string key(cursor.text());
    values.read(cursor, key, cursor.number(4), false);
  }
  Weights weights;
  for (std::int64_t i = 0; i < tensors; ++i) weights.read(cursor);
  const std::int64_t alignment =
      std::clamp<std::int64_t>(values.at("general.alignment").value_or(32), 1, INT32_MAX);
  const std::int64_t needed =
      saturating_sum((cursor.position() + alignment - 1) / alignment * alignment, weights.bytes);
  if (tensors > 0 && needed > std::ssize(file.graph))
    throw BadInput("it is truncated: it has {} bytes, and its tensors need {}", file.graph.size(),
                   needed);
  require_one_decoder(values, weights);
  return {.model = std::make_shared<GgufModel>(values, weights)};
}

}  // namespace infermeter::gguf_format
