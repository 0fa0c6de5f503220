#include "base/random.hpp"
#include "model/tflite/flat_buffer.hpp"
#include "model/tflite/rewriting/table_copy.hpp"
#include "model/tflite/rewriting/writer.hpp"

namespace infermeter::tflite_format {

MemoryFile convolution_chain(int size, const std::vector<int>& channels) {
  flatbuffers::FlatBufferBuilder builder;
  std::vector buffers{schema::CreateBuffer(builder)};
  std::vector<flatbuffers::Offset<schema::Tensor>> tensors;
  std::vector<flatbuffers::Offset<schema::Operator>> operators;
  const auto add_tensor = [&](const std::vector<int>& shape,
                              const std::vector<float>& values = {}) {
    if (!values.empty()) {
      const std::string_view bytes(reinterpret_cast<const char*>(values.data()),
                                   values.size() * sizeof(float));
      buffers.push_back(schema::CreateBuffer(builder, add_list(builder, bytes, 1, 16).o));
    }
    const std::string name = "t" + std::to_string(tensors.size());
    tensors.push_back(schema::CreateTensorDirect(
        builder, &shape, 0, values.empty() ? 0 : buffers.size() - 1, name.c_str()));
    return static_cast<int>(tensors.size()) - 1;
  };
  const std::vector first{add_tensor({1, size, size, channels[0]})};
  std::vector last = first;
  Random random(0);
  for (std::size_t i = 1; i < channels.size(); ++i) {
    const int from = channels[i - 1];
    const int to = channels[i];
    // Each output is a mean of the inputs, so no value grows or fades. The weights differ, so that
    // a mix-up of channels shows.
    std::vector<float> weights(static_cast<std::size_t>(from) * to);
    for (float& weight : weights) weight = 2 * random.uniform() / static_cast<float>(from);
    const std::vector inputs{last[0], add_tensor({to, 1, 1, from}, weights),
                             add_tensor({to}, std::vector<float>(to))};
    last[0] = add_tensor({1, size, size, to});
    const auto options = schema::CreateConvolution(builder, 0, 1, 1).Union();
    operators.push_back(schema::CreateOperatorDirect(builder, 0, &inputs, &last,
                                                     schema::Options::Convolution, options));
  }
  constexpr int conv_2d = 3;
  const std::vector codes{schema::CreateOperatorCode(builder, conv_2d, 0, conv_2d)};
  const std::vector graphs{schema::CreateGraphDirect(builder, &tensors, &first, &last, &operators)};
  schema::FinishModelBuffer(builder,
                            schema::CreateModelDirect(builder, 3, &codes, &graphs, &buffers));
  MemoryFile file;
  file.append({reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()});
  return file;
}

}  // namespace infermeter::tflite_format
