#include "engine/selftest/sample_models.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "model/tflite/rewriting/writer.hpp"
#include "networks/to_onnx.hpp"

namespace infermeter::selftest {
namespace {

constexpr int image_size = 32;
constexpr int chain_channels = 96;

std::string save(const std::filesystem::path& path, const MemoryFile& model) {
  write_atomically(path, MappedFile(model.path()).bytes());
  return path;
}

}  // namespace

bool has_sample_models(const RuntimeDeclaration& runtime) {
  return has(runtime.formats, "onnx") || has(runtime.formats, "tflite");
}

std::string write_chain(const std::filesystem::path& folder, const RuntimeDeclaration& runtime,
                        int layers) {
  if (!has(runtime.formats, "onnx")) {
    return save(
        folder / fmt::format("chain-{}.tflite", layers),
        tflite_format::convolution_chain(image_size, std::vector(layers + 1, chain_channels)));
  }
  networks::Builder builder("chain", image_size, chain_channels);
  networks::Features features = builder.input();
  for (int layer = 0; layer <= layers; ++layer)
    features = builder.conv_relu(features, chain_channels);
  builder.global_pool(features);
  return save(folder / fmt::format("chain-{}.onnx", layers),
              networks::serialise(builder.finish(), 0));
}

std::string write_varied_model(const std::filesystem::path& folder,
                               const RuntimeDeclaration& runtime) {
  using networks::square;
  if (!has(runtime.formats, "onnx")) return write_chain(folder, runtime, 2);
  networks::Builder builder("varied", image_size, 10);
  const networks::Features stem = builder.conv_bn_relu(builder.input(), 16, square(3));
  const networks::Features depthwise = builder.conv_bn_relu(stem, 16, square(3), 16);
  const networks::Features sum = builder.add(stem, builder.conv_bn(depthwise, 16, square(1)));
  builder.classifier(builder.conv_relu(builder.max_pool(sum, square(3, 2)), 32, square(3)));
  return save(folder / "varied.onnx", networks::serialise(builder.finish(), 0));
}

}  // namespace infermeter::selftest
