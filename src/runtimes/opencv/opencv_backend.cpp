#include <dlfcn.h>

#include <cstdlib>

#include <opencv2/core/ocl.hpp>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/dnn.hpp>

#include "runtimes/opencv/opencv_prototxt.hpp"
#include "runtimes/profiling.hpp"
#include "runtimes/support.hpp"

namespace infermeter::opencv {
namespace {

constexpr const char* any_device_switch = "OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES";

std::string explain(const cv::Exception& error) {
  return rewritten(error.err, {{R"re(^.*Can't create layer ".*?" of type "(.*?)".*)re",
                                "it has no operator $1"},
                               {R"(OpenCV\(\S+\) \S+: error: \(.*?\)| in function '\w+'|> )", ""}})
      .substr(0, 500);
}

// OpenCV reads every floating type as fp32, and only OpenCL can narrow that.
bool computes_in_half(const RequestedSettings& settings) {
  const std::string wanted =
      settings.float_precision.value_or(settings.is_quantised ? "fp32" : settings.precision);
  const bool can_narrow = settings.device != "cpu" && !settings.is_quantised;
  if (wanted == "fp16" && can_narrow) return true;
  if (has({"fp16", "bf16", "tf32", "fp64", "mixed"}, wanted) ||
      (wanted != "fp32" && wanted != settings.model_precision))
    throw_no_precision("opencv", settings);
  return false;
}

class OpenCvLoadedModel final : public ProfiledModel {
 public:
  OpenCvLoadedModel(const RequestedSettings& settings, const std::vector<TensorSpec>& inputs,
                    int target)
      : target_(target) {
    cv::setNumThreads(settings.threads);
    const std::map<std::string, std::string> layer_names = read_net(settings);
    net_.setPreferableBackend(cv::dnn::DNN_BACKEND_OPENCV);
    net_.setPreferableTarget(target);
    for (const auto& [key, value] : settings.options) {
      if (key != "fusion") throw_no_option("opencv", key, {"fusion"});
      net_.enableFusion(is_on(key, value));
    }
    for (const TensorSpec& input : inputs) {
      if (input.dtype != DType::float32) {
        throw Refusal("opencv takes only float32 inputs, and '{}' is {}", input.name,
                      dtype_name(input.dtype));
      }
      sizes_.emplace_back(input.shape.begin(), input.shape.end());
      if (input.shape.empty()) sizes_.back() = {1};
    }
    for (const std::string& name : settings.outputs) {
      // A Caffe layer's later outputs are named LAYER.1 and so on.
      const std::size_t dot = name.rfind('.');
      const auto later =
          dot != std::string::npos && !layer_names.contains(name) && net_.getLayerId(name) < 0
              ? parse_integer(name.substr(dot + 1))
              : std::nullopt;
      const std::string layer = later ? name.substr(0, dot) : name;
      layers_.push_back(layer_names.contains(layer) ? layer_names.at(layer) : layer);
      pins_.push_back(later.value_or(0));
      copies_.push_back({{name}});
    }
    // The device and the precision are verified by the first call.
    effective_ = {.device = settings.device,
                  .threads = cv::getNumThreads(),
                  .inputs = inputs,
                  .run_moves_inputs = target != cv::dnn::DNN_TARGET_CPU,
                  .run_moves_outputs = target != cv::dnn::DNN_TARGET_CPU};
    if (settings.precision.starts_with("fp")) effective_.precision = settings.precision;
  }

  EffectiveSettings settings() const override { return effective_; }

  void copy_in(const std::vector<Tensor>& inputs) override try {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      net_.setInput(cv::Mat(sizes_[i], CV_32F, const_cast<char*>(inputs[i].bytes.view().data())),
                    inputs[i].spec.name);
    }
  } catch (const cv::Exception& error) {
    throw Failure("OpenCV cannot take the inputs: {}", explain(error));
  }

  void run() override try {
    net_.forward(results_, layers_);
    if (!std::exchange(has_run_, true)) require_target();
    if (ticks_) net_.getPerfProfile(ticks_->emplace_back());
  } catch (const cv::Exception& error) {
    throw Failure("inference failed: {}", explain(error));
  }

  void copy_out() override {
    for (std::size_t i = 0; i < copies_.size(); ++i) {
      const cv::Mat& result = results_.at(i).at(pins_[i]);
      TensorSpec& spec = copies_[i].spec;
      spec.dtype = DType::float32;
      spec.shape.assign(result.size.p, result.size.p + result.dims);
      copies_[i].bytes.resize(result.total() * sizeof(float));
      cv::Mat host(result.dims, result.size.p, CV_32F, copies_[i].bytes.data());
      result.convertTo(host, CV_32F);
    }
  }

  std::vector<Tensor> outputs() override {
    copy_out();
    return tensors_of(copies_);
  }

  void start_profile() override { ticks_.emplace(); }

  KernelProfile take_profile() override {
    const std::vector<std::string> names = net_.getLayerNames();
    ProfileWriter writer;
    for (const std::vector<double>& call : ticks_.value()) {
      writer.begin_call();
      for (std::size_t i = 0; i < names.size(); ++i) {
        // A layer that is fused into another has no time.
        if (call.at(i) > 0)
          writer.add({names[i], net_.getLayer(names[i])->type},
                     call[i] / cv::getTickFrequency() * 1e6);
      }
    }
    return writer.finish(0);
  }

 private:
  // The result has OpenCV's names for a prototxt's layers.
  std::map<std::string, std::string> read_net(const RequestedSettings& settings) {
    const MappedFile file(settings.model_path);
    if (settings.format == "onnx") {
      net_ = cv::dnn::readNetFromONNX(file.bytes().data(), file.bytes().size());
      return {};
    }
    const auto [text, layer_names] = adapt_prototxt(file.bytes());
    const MappedFile weights(settings.weights_path);
    net_ = cv::dnn::readNetFromCaffe(text.data(), text.size(), weights.bytes().data(),
                                     weights.bytes().size());
    return layer_names;
  }

  // OpenCV settles on a target only in its first call, and may switch with just a line in its log.
  void require_target() const {
    for (const std::string& name : layers_) {
      if (net_.getLayer(name)->preferableTarget != target_) {
        throw Refusal("OpenCV has switched to another device or precision than was requested");
      }
    }
  }

  int target_;
  cv::dnn::Net net_;
  EffectiveSettings effective_;
  std::vector<std::vector<int>> sizes_;
  std::vector<std::string> layers_;
  std::vector<std::size_t> pins_;
  std::vector<std::vector<cv::Mat>> results_;
  std::vector<HostOutput> copies_;
  std::optional<std::vector<std::vector<double>>> ticks_;  // Each row has one call's layers.
  bool has_run_ = false;
};

// OpenCV takes the first GPU, or what OPENCV_OPENCL_DEVICE names. It reads that only once.
std::optional<Placement> choose_opencl_device() {
  if (!cv::ocl::haveOpenCL()) return std::nullopt;
  std::vector<cv::ocl::PlatformInfo> platforms;
  cv::ocl::getPlatfomsInfo(platforms);
  cv::ocl::Device device;
  bool has_gpu = false;
  for (const cv::ocl::PlatformInfo& platform : platforms) {
    for (int i = 0; i < platform.deviceNumber(); ++i) {
      platform.getDevice(device, i);
      has_gpu = has_gpu || (device.type() & cv::ocl::Device::TYPE_GPU) != 0;
    }
  }
  if (!has_gpu) {
    setenv("OPENCV_OPENCL_DEVICE", ":CPU:", 0);
    setenv(any_device_switch, "1", 0);
  }
  device = cv::ocl::Device::getDefault();
  if (device.empty()) return std::nullopt;
  return Placement{.device_name = device.name(),
                   .software = (device.type() & cv::ocl::Device::TYPE_CPU) != 0,
                   .versions = {{"driver", device.driverVersion()}}};
}

class OpenCvBackend final : public ProfilingBackend {
 public:
  explicit OpenCvBackend(std::string library) : library_(std::move(library)) {
    Dl_info linked{};
    dladdr(reinterpret_cast<void*>(&cv::dnn::getAvailableTargets), &linked);
    if (!std::filesystem::equivalent(linked.dli_fname, library_)) {
      throw Failure("{} is not OpenCV {}.{}, whose C++ ABI this module was built for", library_,
                    CV_VERSION_MAJOR, CV_VERSION_MINOR);
    }
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_ERROR);
  }

  RuntimeBuild describe() const override {
    return {cv::getVersionString(), library_, cv::getCPUFeaturesLine()};
  }

  std::vector<std::string> devices() override {
    const std::optional<Placement> opencl = choose_opencl_device();
    if (!opencl) return {"cpu"};
    return {"cpu", listed_as("opencl", *opencl)};
  }

  Placement identify(const RequestedSettings& settings) override {
    const std::optional<Placement> opencl = choose_opencl_device();
    if (settings.device_kind() != "opencl" || settings.device_index() > 0 || !opencl) {
      throw_no_device("opencv", settings.device, devices());
    }
    if (!user_allows_software_) require_hardware(*opencl, settings);
    return *opencl;
  }

  std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                    const std::vector<TensorSpec>& inputs) override {
    return open(settings, inputs);
  }

  // OpenCV always times its layers, so nothing has to be turned on.
  std::unique_ptr<ProfiledModel> load_profiled(const RequestedSettings& settings,
                                               const std::vector<TensorSpec>& inputs,
                                               bool /*with_graph*/) override {
    if (settings.device != "cpu")
      throw_no_profiler("opencv", settings.device, "it times only the queueing of OpenCL's work");
    return open(settings, inputs);
  }

 private:
  std::unique_ptr<ProfiledModel> open(const RequestedSettings& settings,
                                      const std::vector<TensorSpec>& inputs) try {
    const bool on_cpu = settings.device == "cpu";
    if (on_cpu) cv::ocl::setUseOpenCL(false);
    if (!on_cpu) identify(settings);
    const bool half = computes_in_half(settings);
    return std::make_unique<OpenCvLoadedModel>(settings, inputs,
                                               on_cpu ? cv::dnn::DNN_TARGET_CPU
                                               : half ? cv::dnn::DNN_TARGET_OPENCL_FP16
                                                      : cv::dnn::DNN_TARGET_OPENCL);
  } catch (const cv::Exception& error) {
    throw Failure("OpenCV {} cannot load the model: {}", cv::getVersionString(), explain(error));
  }

  std::string library_;
  bool user_allows_software_ = environment_variable(any_device_switch) == "1";
};

}  // namespace
}  // namespace infermeter::opencv

void infermeter::infermeter_open_backend_v7(const std::string& library,
                                            std::unique_ptr<Backend>& backend) {
  backend = std::make_unique<opencv::OpenCvBackend>(library);
}
