#include "passes/profile/host/parts.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "model/onnx/rewriting/plain_models.hpp"
#include "model/tflite/rewriting/writer.hpp"
#include "networks/to_onnx.hpp"

namespace infermeter::profile_pass {
namespace {

std::string roof_name(const char* kind) { return std::string(roof_prefix) + kind; }

bool reads_onnx(const Subject& subject) {
  return has(runtime_named(subject.point.runtime).formats, "onnx");
}

bool can_have_parts(const Subject& subject) {
  return !subject.holds_device &&
         (reads_onnx(subject) || has(runtime_named(subject.point.runtime).formats, "tflite"));
}

void add_part(Subject& subject, const std::string& part_name, MemoryFile bytes,
              const std::optional<std::string>& precision, const CompileSettings& settings) {
  const Artefact file = Artefact::of(std::move(bytes));
  const ModelFile model = read_model(file.path);
  const Port& input = model.model->inputs()[0];
  InputPlan plan{.tensor = {{input.name, input.dtype}},
                 .fill = input.dtype == DType::float32 ? Fill::unit : Fill::integers,
                 .high = 100};
  for (const Dimension& dimension : input.dimensions.value())
    plan.tensor.spec.shape.push_back(dimension.size.value_or(1));
  Subject untuned{.point = subject.point, .board = subject.board};
  untuned.point.options.erase(runtime_named(subject.point.runtime).tuning_option);
  untuned.point.precision = precision;
  Subject part = part_of(untuned, "fp32", model, file, {plan}, settings);
  part.model.name = part_name;
  if (!part.error) subject.parts.push_back(std::move(part));
}

MemoryFile onnx_calibration(int size, const std::vector<int>& channels) {
  networks::Builder builder("calibration", size, channels.back());
  networks::Features features = builder.input();
  for (std::size_t i = 1; i < channels.size(); ++i)
    features = builder.conv_relu(features, channels[i]);
  builder.global_pool(features);
  return networks::serialise(builder.finish(), 0);
}

}  // namespace

// The calibration is convolutions of a microsecond or two. They differ, so that whole microseconds
// round both ways.
void add_calibration(Subject& subject, const CompileSettings& settings) {
  constexpr int size = 8;
  if (!can_have_parts(subject) ||
      has(runtime_named(subject.point.runtime).own_timers_on, subject.point.device_kind()))
    return;
  std::vector<int> channels{3};
  for (int layer = 0; layer < 48; ++layer)
    channels.push_back(layer % 3 == 0 ? 48 : 32 - 16 * (layer % 2));
  add_part(subject, "calibration",
           reads_onnx(subject) ? onnx_calibration(size, channels)
                               : tflite_format::convolution_chain(size, channels),
           subject.point.float_precision(), settings);
}

RoofWork add_roofs(Subject& subject, const Method& method, const Platform& target,
                   const CompileSettings& settings) {
  if (!can_have_parts(subject)) return {};
  constexpr int layers = 8;
  constexpr int channels = 256;
  // Each thread needs enough work, and a real accelerator far more.
  const bool is_accelerator = subject.point.device != "cpu" && !method.allow_software_device;
  const int size =
      is_accelerator ? 256 : static_cast<int>(16 * std::sqrt(threads_for(subject.point, target)));
  const auto chain =
      reads_onnx(subject) ? onnx_format::convolution_chain : tflite_format::convolution_chain;
  const auto relu = reads_onnx(subject) ? onnx_format::one_relu : tflite_format::one_relu;

  RoofWork work;
  const auto add_compute = [&](const char* kind, DType type,
                               const std::optional<std::string>& precision) {
    add_part(subject, roof_name(kind), chain(size, std::vector(layers + 1, channels), type),
             precision, settings);
    work[roof_name(kind)] = 1.0 * layers * channels * channels * size * size;
  };
  const bool is_half = is_accelerator && subject.precision() == "fp16";
  add_compute("float", DType::float32, is_half ? "fp16" : subject.point.float_precision());
  if (subject.quantised &&
      !has(runtime_named(subject.point.runtime).widens_quantised_on, subject.point.device_kind()))
    add_compute("int8", DType::int8, std::nullopt);
  // A board with little memory has small caches too.
  const auto streamed =
      static_cast<double>(std::clamp<std::int64_t>(target.memory_bytes >> 26, 8, 48) << 20);
  for (const auto& [kind, bytes] : {std::pair{"cache", bytes_in_cache}, {"memory", streamed}}) {
    add_part(subject, roof_name(kind), relu(static_cast<int>(bytes / 2 / sizeof(float))),
             std::nullopt, settings);
    work[roof_name(kind)] = bytes;
  }
  return work;
}

double bytes_in_memory(const RoofWork& work) { return work.at(roof_name("memory")); }

std::optional<Roofs> roofs_of(const RoofWork& work, const KernelShares& measured,
                              double latency_ms) {
  const auto billions_per_s = [&](const char* kind) -> std::optional<double> {
    const auto share = measured.roofs.find(roof_name(kind));
    if (share == measured.roofs.end()) return std::nullopt;
    return work.at(share->first) / (share->second * latency_ms) / 1e6;
  };
  const auto compute = billions_per_s("float");
  const auto cache = billions_per_s("cache");
  const auto memory = billions_per_s("memory");
  if (!compute || !cache || !memory) return std::nullopt;
  // On a GPU the small call is mostly its launch, and no profiler resolves under a microsecond.
  return Roofs{*compute, billions_per_s("int8"), std::max(*cache, *memory), *memory,
               std::max(measured.tiny_kernel.value_or(0) * latency_ms * 1e3, 1.0)};
}

}  // namespace infermeter::profile_pass
