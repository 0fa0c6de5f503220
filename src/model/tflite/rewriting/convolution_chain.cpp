#include <utility>

#include "base/random.hpp"
#include "model/tflite/flat_buffer.hpp"
#include "model/tflite/rewriting/table_copy.hpp"
#include "model/tflite/rewriting/writer.hpp"

namespace infermeter::tflite_format {
namespace {

// Writes a graph whose operators are all of one type, and each read the result of the one before.
class ChainWriter {
 public:
  // These are the format's numbers of the types.
  static constexpr std::int8_t float32 = 0;
  static constexpr std::int8_t int32 = 2;
  static constexpr std::int8_t int8 = 9;

  template <typename Value = float>
  int add_tensor(const std::vector<int>& shape, std::int8_t type = float32, float scale = 0,
                 const std::vector<Value>& values = {}) {
    if (!values.empty()) {
      const std::string_view bytes(reinterpret_cast<const char*>(values.data()),
                                   values.size() * sizeof(Value));
      buffers_.push_back(schema::CreateBuffer(builder_, add_list(builder_, bytes, 1, 16).o));
    }
    const std::vector<float> scales{scale};
    const std::vector<std::int64_t> zero_points{0};
    const auto grid = type == float32
                          ? flatbuffers::Offset<schema::Quantisation>()
                          : schema::CreateQuantisationDirect(builder_, &scales, &zero_points);
    const std::string name = "t" + std::to_string(tensors_.size());
    tensors_.push_back(schema::CreateTensorDirect(
        builder_, &shape, type, values.empty() ? 0 : buffers_.size() - 1, name.c_str(), grid));
    return static_cast<int>(tensors_.size()) - 1;
  }

  // The first tensor is the model's input.
  void add_operator(std::vector<int> weights, int result, bool is_convolution) {
    weights.insert(weights.begin(), std::exchange(last_[0], result));
    const auto options = is_convolution ? schema::CreateConvolution(builder_, 0, 1, 1).Union()
                                        : flatbuffers::Offset<void>();
    operators_.push_back(schema::CreateOperatorDirect(
        builder_, 0, &weights, &last_,
        is_convolution ? schema::Options::Convolution : schema::Options::NONE, options));
  }

  MemoryFile finish(std::int8_t code) {
    const std::vector first{0};
    const std::vector codes{schema::CreateOperatorCode(builder_, code, 0, code)};
    const std::vector graphs{
        schema::CreateGraphDirect(builder_, &tensors_, &first, &last_, &operators_)};
    schema::FinishModelBuffer(builder_,
                              schema::CreateModelDirect(builder_, 3, &codes, &graphs, &buffers_));
    MemoryFile file;
    file.append({reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()});
    return file;
  }

 private:
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<flatbuffers::Offset<schema::Buffer>> buffers_{schema::CreateBuffer(builder_)};
  std::vector<flatbuffers::Offset<schema::Tensor>> tensors_;
  std::vector<flatbuffers::Offset<schema::Operator>> operators_;
  std::vector<int> last_{0};
};

}  // namespace

MemoryFile convolution_chain(int size, const std::vector<int>& channels, DType type) {
  constexpr std::int8_t conv_2d = 3;
  ChainWriter writer;
  const std::int8_t element = type == DType::int8 ? ChainWriter::int8 : ChainWriter::float32;
  writer.add_tensor({1, size, size, channels[0]}, element, 1);
  Random random(0);
  for (std::size_t i = 1; i < channels.size(); ++i) {
    const int from = channels[i - 1];
    const int to = channels[i];
    // Each output is a mean of the inputs, so no value grows or fades. The weights differ, so that
    // a mix-up of channels shows.
    const float step = 1 / static_cast<float>(from);
    std::vector<float> weights(static_cast<std::size_t>(from) * to);
    for (float& weight : weights) weight = 2 * random.uniform() * step;
    std::vector<int> stored;
    if (type == DType::int8) {
      stored = {writer.add_tensor({to, 1, 1, from}, element, step,
                                  std::vector<std::int8_t>(weights.size(), 1)),
                writer.add_tensor({to}, ChainWriter::int32, step, std::vector<std::int32_t>(to))};
    } else {
      stored = {writer.add_tensor({to, 1, 1, from}, element, 0, weights),
                writer.add_tensor({to}, element, 0, std::vector<float>(to))};
    }
    writer.add_operator(stored, writer.add_tensor({1, size, size, to}, element, 1), true);
  }
  return writer.finish(conv_2d);
}

MemoryFile one_relu(int elements) {
  constexpr std::int8_t relu = 19;
  ChainWriter writer;
  writer.add_tensor({1, elements});
  writer.add_operator({}, writer.add_tensor({1, elements}), false);
  return writer.finish(relu);
}

}  // namespace infermeter::tflite_format
