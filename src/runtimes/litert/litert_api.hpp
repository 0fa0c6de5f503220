#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtimes/support.hpp"

// This declares the part of LiteRT's C API that is used, as `known_versions` have it.
namespace infermeter::litert {

using Handle = void*;
using Owned = std::unique_ptr<void, void (*)(Handle)>;

constexpr int on_cpu = 1;
constexpr int on_gpu = 2;
constexpr int host_memory = 1;
constexpr int lock_to_read = 0;
constexpr int lock_to_write = 1;

struct Layout {
  std::uint32_t rank : 7;
  std::uint32_t has_strides : 1;
  std::array<std::int32_t, 8> dimensions;
  std::array<std::uint32_t, 8> strides;
};

struct TensorType {
  int element_type;
  Layout layout;
};
static_assert(sizeof(TensorType) == 72);

struct EnvironmentOption {
  enum Tag : int { library_folder = 22, accelerators = 24 } tag;
  alignas(8) enum Type : int { integer = 2, text = 8 } type;
  union {
    std::int64_t number;
    const char* string;
  };
};
static_assert(sizeof(EnvironmentOption) == 24);

struct ProfilerEvent {
  static constexpr int operator_type = 2;
  static constexpr int inner_type = 4;      // It lies within a delegate's own event.
  static constexpr int delegated_type = 8;  // It replaces a delegate's own event.

  const char* tag;
  int type;
  std::array<std::uint64_t, 8> times_and_memory;
  std::uint64_t node;
  std::uint64_t subgraph;
  int source;

  std::uint64_t elapsed_us() const { return times_and_memory[1]; }
};
static_assert(sizeof(ProfilerEvent) == 104);

// A Call wraps a function that returns a status, and throws Failure unless that is success.
template <typename... Arguments>
class Call {
 public:
  Call(const SharedLibrary& library, const char* name)
      : name_(name), function_(library.function<int(Arguments...)>(std::string("LiteRt") + name)) {}

  void operator()(Arguments... arguments) const {
    if (const int status = function_(arguments...); status != 0) {
      throw Failure("{} gave status {}", name_, status);
    }
  }

  // Calls a function whose last argument is its result.
  template <typename T = Handle, typename... Leading>
  T get(Leading... leading) const {
    T result{};
    (*this)(leading..., &result);
    return result;
  }

 private:
  const char* name_;
  int (*function_)(Arguments...);
};

struct Api {
  using Index = std::size_t;
  using Text = const char*;

  SharedLibrary library;

  // The object is freed by LiteRtDestroy<kind>.
  Owned own(const std::string& kind, Handle handle) const {
    return {handle, library.function<void(Handle)>("LiteRtDestroy" + kind)};
  }

  Call<int, const EnvironmentOption*, Handle*> create_environment{library, "CreateEnvironment"};
  Call<Handle, Text, Handle*> create_model{library, "CreateModelFromFile"};
  Call<Handle, const void*, Index, Handle*> create_model_from_bytes{library,
                                                                    "CreateModelFromBuffer"};
  Call<Handle*> create_options{library, "CreateOptions"};
  Call<Handle, int> set_accelerators{library, "SetOptionsHardwareAccelerators"};
  Call<Text, void*, void (*)(void*), Handle*> create_opaque_options{library, "CreateOpaqueOptions"};
  Call<Handle, Handle> add_opaque_options{library, "AddOpaqueOptions"};
  Call<Handle, Handle, Handle, Handle*> compile{library, "CreateCompiledModel"};

  Call<Handle, Index, Handle*> signature{library, "GetModelSignature"};
  Call<Handle, Index*> input_count{library, "GetNumSignatureInputs"};
  Call<Handle, Index*> output_count{library, "GetNumSignatureOutputs"};
  Call<Handle, Index, Handle*> input_tensor{library, "GetSignatureInputTensorByIndex"};
  Call<Handle, Index, Handle*> output_tensor{library, "GetSignatureOutputTensorByIndex"};
  Call<Handle, Text*> tensor_name{library, "GetTensorName"};
  Call<Handle, TensorType*> tensor_type{library, "GetRankedTensorType"};
  Call<Handle, Index, Handle*> subgraph{library, "GetModelSubgraph"};
  Call<Handle, Index*> operator_count{library, "GetNumSubgraphOps"};
  Call<Handle, Index, Handle*> operator_at{library, "GetSubgraphOp"};
  Call<Handle, Index*> operator_output_count{library, "GetNumOpOutputs"};
  Call<Handle, Index, Handle*> operator_output{library, "GetOpOutput"};

  Call<Handle, Index, Index, const int*, Index> resize{library,
                                                       "CompiledModelResizeInputTensorNonStrict"};
  Call<Handle, Index, Index, Layout*> input_layout{library, "GetCompiledModelInputTensorLayout"};
  Call<Handle, Index, Index, Layout*, bool> output_layouts{library,
                                                           "GetCompiledModelOutputTensorLayouts"};
  Call<Handle, Index, Index, Handle*> input_needs{library,
                                                  "GetCompiledModelInputBufferRequirements"};
  Call<Handle, Index, Index, Handle*> output_needs{library,
                                                   "GetCompiledModelOutputBufferRequirements"};
  Call<Handle, const TensorType*, Handle, Handle*> create_buffer{
      library, "CreateManagedTensorBufferFromRequirements"};
  Call<Handle, int, const TensorType*, Index, Handle*> create_sized_buffer{
      library, "CreateManagedTensorBuffer"};
  Call<const TensorType*, void*, Index, void (*)(void*), Handle*> wrap_memory{
      library, "CreateTensorBufferFromHostMemory"};
  Call<Handle, int*> buffer_type{library, "GetTensorBufferType"};
  Call<Handle, Index*> packed_size{library, "GetTensorBufferPackedSize"};
  Call<Handle, void**, int> lock{library, "LockTensorBuffer"};
  Call<Handle> unlock{library, "UnlockTensorBuffer"};
  Call<Handle, Index, Index, Handle*, Index, Handle*> run{library, "RunCompiledModel"};

  Call<Handle, bool*> is_fully_delegated{library, "CompiledModelIsFullyAccelerated"};
  Call<Handle, Handle*> profiler{library, "CompiledModelGetProfiler"};
  Call<Handle> start_profiler{library, "StartProfiler"};
  Call<Handle> stop_profiler{library, "StopProfiler"};
  Call<Handle, int*> event_count{library, "GetNumProfilerEvents"};
  Call<Handle, int, ProfilerEvent*> events{library, "GetProfilerEvents"};

  Call<Handle*> create_accelerator{library, "CreateAccelerator"};
  Call<Handle, int (*)(Handle, Text*)> set_accelerator_name{library, "SetAcceleratorGetName"};
  Call<Handle, int (*)(Handle, std::array<int, 3>*)> set_accelerator_version{
      library, "SetAcceleratorGetVersion"};
  Call<Handle, int (*)(Handle, int*)> set_accelerator_hardware{library,
                                                               "SetAcceleratorGetHardwareSupport"};
  Call<Handle, int (*)(Handle, Handle, Handle, Handle, Handle*)> set_delegate_function{
      library, "SetDelegateFunction"};
  Call<Handle, Handle, void*, void (*)(void*)> register_accelerator{library, "RegisterAccelerator"};
  Call<Handle, void (*)(Handle), Handle*> wrap_delegate{library, "WrapDelegate"};
};

}  // namespace infermeter::litert
