// The least that a C++ program can do to call a model with input "x" and output "y", both float32
// 1x8. It shares no code with infermeter. Prints nanoseconds per call.
//
// Usage: bare_loop LIBRARY MODEL run|binding

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include <onnxruntime_cxx_api.h>

namespace {

// The median over batches of 1,000 calls, so that the clock's own cost does not count.
template <typename Call>
double time_ns(Call call) {
  constexpr int calls = 1000;
  std::vector<double> batches(150);
  for (double& batch : batches) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    batch =
        std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(batches);
  return batches[batches.size() / 2] / calls;
}

double time_model(const std::string& model, bool with_binding) {
  const Ort::Env env(ORT_LOGGING_LEVEL_ERROR, "");
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session session(env, model.c_str(), options);
  const Ort::AllocatorWithDefaultOptions allocator;
  const std::array<std::int64_t, 2> shape{1, 8};
  Ort::Value x = Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());
  Ort::Value y = Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());
  std::fill_n(x.GetTensorMutableData<float>(), 8, 0.5F);
  const char* input = "x";
  const char* output = "y";
  const Ort::RunOptions run_options;
  Ort::IoBinding binding(session);
  binding.BindInput(input, x);
  binding.BindOutput(output, y);
  if (with_binding) return time_ns([&] { session.Run(run_options, binding); });
  return time_ns([&] { session.Run(run_options, &input, &x, 1, &output, &y, 1); });
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  void* library = arguments.size() == 3 ? dlopen(arguments[0].c_str(), RTLD_NOW) : nullptr;
  if (library == nullptr) return 2;
  auto* get_base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
  Ort::InitApi(get_base()->GetApi(ORT_API_VERSION));
  std::printf("%f\n", time_model(arguments[1], arguments[2] == "binding"));
}
