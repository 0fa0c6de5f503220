#include "runtimes/openvino/ov_loaded_model.hpp"

namespace infermeter::openvino {
namespace {

namespace fs = std::filesystem;

// For a model in memory, OpenVINO looks for external data under the working folder.
ov_status_e read_with_data_under(const Api& api, const ov_core_t* core,
                                 const RequestedSettings& settings, ov_model_t** model) {
  const MappedFile file(settings.model_path);
  const fs::path before = fs::current_path();
  fs::current_path(settings.weights_path);
  const ov_status_e status = api.core_read_model_from_memory_buffer(
      core, file.bytes().data(), file.bytes().size(), nullptr, model);
  fs::current_path(before);
  return status;
}

ov_status_e read_file(const Api& api, const ov_core_t* core, const RequestedSettings& settings,
                      ov_model_t** model) {
  if (settings.format == "onnx" && !settings.weights_path.empty())
    return read_with_data_under(api, core, settings, model);
  // OpenVINO knows a TFLite file only by its name.
  fs::path file = settings.model_path;
  std::optional<TemporaryFolder> folder;
  if (settings.format == "tflite" && file.extension() != ".tflite") {
    file = folder.emplace().path() / "model.tflite";
    create_symlink(fs::absolute(settings.model_path), file);
  }
  return api.core_read_model(core, file.c_str(), settings.weights_path.c_str(), model);
}

// A size that the file fixes may still have to change, as an IR's batch does with --batch.
std::vector<ov_dimension_t> keeping_open(const Api& api, const ov_model_t* model,
                                         std::size_t position, const Shape& wanted) {
  const auto port = api.make(api.output_const_port_free, [&](ov_output_const_port_t** made) {
    return api.model_const_input_by_index(model, position, made);
  });
  ov_partial_shape_t declared{};
  api.check(api.port_get_partial_shape(port.get(), &declared));
  constexpr ov_dimension_t any_size{-1, -1};
  std::vector<ov_dimension_t> dimensions(wanted.size(), any_size);
  const bool has_rank = declared.rank.min == std::ssize(wanted) && declared.dims != nullptr;
  for (std::size_t axis = 0; has_rank && axis < wanted.size(); ++axis) {
    const auto [least, most] = declared.dims[axis];
    const std::int64_t size = wanted[axis];
    if (most < 0) continue;
    const bool is_within = least <= size && size <= most;
    dimensions[axis] = is_within ? ov_dimension_t{least, most} : ov_dimension_t{size, size};
  }
  api.partial_shape_free(&declared);
  return dimensions;
}

// OpenVINO's front ends keep the file's order of inputs and outputs, but not always their names.
void reshape(const Api& api, ov_model_t* model, const std::vector<TensorSpec>& inputs,
             bool keeps_open) {
  std::size_t count = 0;
  api.check(api.model_inputs_size(model, &count));
  if (count != inputs.size())
    throw Failure("it finds {} inputs, and the file has {}", count, inputs.size());
  std::vector<std::vector<ov_dimension_t>> dimensions(count);
  std::vector<ov_partial_shape_t> shapes;
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < count; ++i) {
    // The C API cannot express a scalar.
    if (inputs[i].shape.empty()) continue;
    for (const std::int64_t size : inputs[i].shape) dimensions[i].push_back({size, size});
    if (keeps_open) dimensions[i] = keeping_open(api, model, i, inputs[i].shape);
    const auto rank = std::ssize(dimensions[i]);
    shapes.push_back({{rank, rank}, dimensions[i].data()});
    positions.push_back(i);
  }
  if (shapes.empty()) return;
  api.check(
      api.model_reshape_by_port_indexes(model, positions.data(), shapes.data(), shapes.size()));
}

}  // namespace

Owned<ov_model_t> read_model(const Api& api, const ov_core_t* core,
                             const RequestedSettings& settings,
                             const std::vector<TensorSpec>& inputs) {
  Owned<ov_model_t> model = api.make(
      api.model_free, [&](ov_model_t** read) { return read_file(api, core, settings, read); });
  reshape(api, model.get(), inputs, settings.sizes == "open");
  return model;
}

}  // namespace infermeter::openvino
