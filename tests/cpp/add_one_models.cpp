#include "add_one_models.hpp"

#include "base/tensors/tensor.hpp"
#include "networks/to_onnx.hpp"
#include "tflite_generated.h"

namespace infermeter {
namespace {

// y = flatten(x) + 1, with an open batch.
MemoryFile add_one_onnx() {
  return networks::serialise({.name = "add-one",
                              .input = {"x", DType::float32, {3, 2, 2}},
                              .outputs = {{"y", DType::float32, {elements_per_sample}}},
                              .nodes = {{"Flatten", "flat", {"x"}}, {"Add", "y", {"flat", "one"}}},
                              .weights = {{"one", {elements_per_sample}, 1, 0}}},
                             0);
}

MemoryFile add_one_tflite(int batch) {
  namespace schema = tflite_format::schema;
  flatbuffers::FlatBufferBuilder builder;
  std::vector<flatbuffers::Offset<schema::Buffer>> buffers;
  std::vector<flatbuffers::Offset<schema::Tensor>> tensors;
  const auto add_tensor = [&]<typename T>(const char* name, const std::vector<int>& shape,
                                          const std::vector<T>& values) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(values.data());
    const std::vector<std::uint8_t> data(bytes, bytes + 4 * values.size());
    tensors.push_back(schema::CreateTensorDirect(builder, &shape, std::is_integral_v<T> ? 2 : 0,
                                                 buffers.size(), name));
    buffers.push_back(schema::CreateBufferDirect(builder, values.empty() ? nullptr : &data));
  };
  const std::vector<float> none;
  add_tensor("x", {batch, 3, 2, 2}, none);
  add_tensor("shape", {2}, std::vector{batch, elements_per_sample});
  add_tensor("flat", {batch, elements_per_sample}, none);
  add_tensor("one", {elements_per_sample}, std::vector<float>(elements_per_sample, 1));
  add_tensor("y", {batch, elements_per_sample}, none);
  const auto list = [&](const std::vector<int>& items) { return builder.CreateVector(items); };
  constexpr int reshape = 22;
  constexpr int add = 0;
  constexpr schema::Options options_of_add{11};
  const std::vector codes{schema::CreateOperatorCode(builder, reshape),
                          schema::CreateOperatorCode(builder, add)};
  const std::vector operators{
      schema::CreateOperator(builder, 0, list({0, 1}), list({2})),
      schema::CreateOperator(builder, 1, list({2, 3}), list({4}), options_of_add,
                             schema::CreateUnread(builder).Union())};
  const std::vector graphs{schema::CreateGraph(builder, builder.CreateVector(tensors), list({0}),
                                               list({4}), builder.CreateVector(operators))};
  schema::FinishModelBuffer(builder,
                            schema::CreateModelDirect(builder, 3, &codes, &graphs, &buffers));
  MemoryFile file;
  file.append({reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()});
  return file;
}

template <typename Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

// Its one block has zeros for weights, so the logits come straight from the token's embedding.
MemoryFile add_one_gguf() {
  constexpr std::int64_t size = add_one_vocabulary;
  const auto text = [](const std::string& words) { return bytes_of(words.size()) + words; };
  Row values{text("general.architecture") + bytes_of(8) + text("llama"),
             text("tokenizer.ggml.model") + bytes_of(8) + text("none"),
             text("llama.attention.layer_norm_rms_epsilon") + bytes_of(6) + bytes_of(1e-5F)};
  for (const char* key :
       {"context_length", "embedding_length", "feed_forward_length", "vocab_size"})
    values.push_back(text(fmt::format("llama.{}", key)) + bytes_of(4) +
                     bytes_of(add_one_vocabulary));
  for (const char* key : {"block_count", "attention.head_count"})
    values.push_back(text(fmt::format("llama.{}", key)) + bytes_of(4) + bytes_of(1));
  Row tensors;
  std::string data;
  for (const std::string& name :
       split("token_embd output output_norm blk.0.attn_norm blk.0.attn_q blk.0.attn_k blk.0.attn_v "
             "blk.0.attn_output blk.0.ffn_norm blk.0.ffn_gate blk.0.ffn_up blk.0.ffn_down",
             ' ')) {
    const bool is_norm = name.ends_with("norm");
    tensors.push_back(text(name + ".weight") + bytes_of(is_norm ? 1 : 2) + bytes_of(size) +
                      (is_norm ? "" : bytes_of(size)) + bytes_of(0) + bytes_of(data.size()));
    for (std::int64_t i = 0; i < (is_norm ? size : size * size); ++i) {
      const bool is_one = is_norm || (name == "token_embd" && i / size == i % size) ||
                          (name == "output" && i / size == (i + 1) % size);
      data += bytes_of(is_one ? 1.0F : 0.0F);
    }
  }
  std::string header = "GGUF" + bytes_of(3) + bytes_of(tensors.size()) + bytes_of(values.size()) +
                       join(values, "") + join(tensors, "");
  header.resize((header.size() + 31) / 32 * 32);
  MemoryFile file;
  file.append(header + data);
  return file;
}

}  // namespace

MemoryFile add_one_model(const Row& formats, int batch) {
  if (has(formats, "onnx")) return add_one_onnx();
  if (has(formats, "tflite")) return add_one_tflite(batch);
  if (has(formats, "gguf")) return add_one_gguf();
  MemoryFile program;
  program.append(MappedFile(fmt::format(INFERMETER_TEST_FILES "add_one_{}.pte", batch)).bytes());
  return program;
}

}  // namespace infermeter
