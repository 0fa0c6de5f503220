#include <executorch/runtime/platform/runtime.h>

#include "runtimes/executorch/et_loaded_model.hpp"
#include "runtimes/support.hpp"

// The wheel exports the pool, and has no header for it.
namespace executorch::extension::threadpool {

class ThreadPool {
 public:
  std::size_t get_thread_count() const;
  // NOLINTNEXTLINE(readability-identifier-naming): the library has this name.
  bool _unsafe_reset_threadpool(std::uint32_t threads);
};
ThreadPool* get_threadpool();

}  // namespace executorch::extension::threadpool

namespace infermeter::et {
namespace {

// The interface is C++, so only the release of the headers will do.
constexpr std::string_view known_version = "1.6.0";

// A loaded model keeps a pointer to the pool's threads, so they are replaced only if they must be.
int use_threads(int count) {
  auto* pool = ::executorch::extension::threadpool::get_threadpool();
  if (std::cmp_not_equal(pool->get_thread_count(), count)) pool->_unsafe_reset_threadpool(count);
  return static_cast<int>(pool->get_thread_count());
}

class EtBackend final : public ProfilingBackend {
 public:
  explicit EtBackend(const std::string& library)
      : build_{wheel_version(library, "executorch").value_or("unknown"), library} {
    if (split(build_.version, '+')[0] != known_version)
      throw Failure("ExecuTorch's version is {}, and its interface is known only for {}",
                    build_.version, known_version);
    runtime::runtime_init();
  }

  RuntimeBuild describe() const override { return build_; }
  std::vector<std::string> devices() override { return {"cpu"}; }
  Placement identify(const RequestedSettings& settings) override {
    throw_no_device("executorch", settings.device, devices());
  }

  std::unique_ptr<LoadedModel> load(const RequestedSettings& settings,
                                    const std::vector<TensorSpec>& inputs) override {
    return open(settings, inputs, false);
  }

  std::unique_ptr<ProfiledModel> load_profiled(const RequestedSettings& settings,
                                               const std::vector<TensorSpec>& inputs,
                                               bool /*with_graph*/) override {
    return open(settings, inputs, true);
  }

 private:
  std::unique_ptr<ProfiledModel> open(const RequestedSettings& settings,
                                      const std::vector<TensorSpec>& inputs, bool is_profiled) try {
    if (settings.device != "cpu") identify(settings);
    if (settings.precision != settings.model_precision) throw_no_precision("executorch", settings);
    for (const auto& [key, value] : settings.options) throw_no_option("executorch", key, {});
    return load_model(settings, inputs, use_threads(settings.threads), is_profiled);
  } catch (const Refusal&) {
    throw;
  } catch (const Failure& failure) {
    throw Failure("ExecuTorch {} cannot load the model: {}", build_.version, failure.what());
  }

  RuntimeBuild build_;
};

}  // namespace
}  // namespace infermeter::et

void infermeter::infermeter_open_backend_v7(const std::string& library,
                                            std::unique_ptr<Backend>& backend) {
  backend = std::make_unique<et::EtBackend>(library);
}
