// An external delegate in libedgetpu's manner, for the models of the stand-in compiler. It takes
// 40 ms for its first call and 2 ms for each other, lets one process have the device, and appends
// what a Coral's USB traffic would be to the file "usbmon" if that exists.
#include <fcntl.h>
#include <pcap/usb.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <span>

#include "base/system/files.hpp"
#include "runtimes/module_loader.hpp"

namespace infermeter {
namespace {

// TensorFlow Lite's C types, as far as they are used.
struct IntArray {
  int size;
  int first;
  std::span<const int> items() const { return {&first, static_cast<std::size_t>(size)}; }
};
struct LiteTensor {
  int type;
  char* data;
  const IntArray* dims;
  std::array<int, 3> unused;
  std::size_t bytes;
  const void* allocation;
  const char* name;
  std::array<void*, 6> rest;
};
static_assert(sizeof(LiteTensor) == 112);
struct LiteNode {
  const IntArray* inputs;
  const IntArray* outputs;
  std::array<void*, 2> unused;
  void* user_data;
  void* builtin_data;
  const char* custom_data;
  int custom_size;
};
struct Context;
struct Registration {
  void* (*init)(Context*, const char*, std::size_t);
  void (*free)(Context*, void*);
  int (*prepare)(Context*, LiteNode*);
  int (*invoke)(Context*, LiteNode*);
  void* profiling_string;
  int builtin_code;
  const char* custom_name;
  int version;
  std::array<void*, 3> rest;
};
struct Delegate {
  void* data;
  int (*prepare)(Context*, Delegate*);
  std::array<void*, 3> unused;
  std::int64_t flags;
  void* builder;
};
struct Context {
  std::size_t tensor_count;
  int (*execution_plan)(Context*, const IntArray**);
  LiteTensor* tensors;
  std::array<void*, 4> unused;
  int (*node_at)(Context*, int, LiteNode**, Registration**);
  int (*replace)(Context*, Registration, const IntArray*, Delegate*);
};
struct DelegateParameters {
  Delegate* delegate;
  const IntArray* nodes;
};

// Its times are made up, so that the tests know them.
class UsbLog {
 public:
  void send(int tag, std::uint32_t bytes, int us) {
    std::string header(8, '\0');
    std::memcpy(header.data(), &bytes, sizeof bytes);
    header[4] = static_cast<char>(tag);
    add(0, URB_SUBMIT, 0x01, 8, header);
    add(0, URB_COMPLETE, 0x01, 8);
    add(0, URB_SUBMIT, 0x01, bytes);
    add(us, URB_COMPLETE, 0x01, bytes);
  }

  void add(int after_us, char step, int endpoint, std::uint32_t length, std::string data = "") {
    static std::int32_t now_us = 0;
    const pcap_usb_header_mmapped event{.event_type = static_cast<std::uint8_t>(step),
                                        .transfer_type = URB_BULK,
                                        .endpoint_number = static_cast<std::uint8_t>(endpoint),
                                        .device_address = 12,
                                        .bus_id = 2,
                                        .ts_usec = now_us += after_us,
                                        .urb_len = length};
    data.resize(8);
    file_ << std::string(reinterpret_cast<const char*>(&event), sizeof event) + data << std::flush;
  }

 private:
  std::ofstream file_{access("usbmon", F_OK) == 0 ? "usbmon" : "/dev/null", std::ios::app};
};

// The operator's data is a model of what it stands for, which runs on LiteRT's CPU. Any other data,
// such as the real compiler's, gives outputs of ones.
class Executable {
 public:
  explicit Executable(std::string_view data) : is_ours_(data.substr(4).starts_with("TFL3")) {
    file_.append(data);
  }

  void invoke(const Context& context, const LiteNode& node) {
    std::vector<Tensor> inputs;
    RequestedSettings settings{file_.path(), "int8", "cpu", "int8"};
    std::uint32_t input_bytes = 0;
    for (const int index : node.inputs->items()) {
      const LiteTensor& tensor = context.tensors[index];
      const auto sizes = tensor.dims->items();
      inputs.push_back({{tensor.name, DType::int8, {sizes.begin(), sizes.end()}},
                        Blob({tensor.data, tensor.data + tensor.bytes})});
      input_bytes += tensor.bytes;
    }
    std::uint32_t output_bytes = 0;
    for (const int index : node.outputs->items()) {
      const LiteTensor& tensor = context.tensors[index];
      settings.outputs.emplace_back(tensor.name);
      std::memset(tensor.data, 1, tensor.bytes);
      output_bytes += tensor.bytes;
    }
    if (is_ours_ && environment_variable("STAND_IN_TPU") != "wrong") {
      static const std::unique_ptr<Backend> backend = open_backend("litert", std::nullopt);
      if (!loaded_) loaded_ = backend->load(settings, specs_of(inputs));
      loaded_->copy_in(inputs);
      loaded_->run();
      const int* index = node.outputs->items().data();
      for (const Tensor& output : loaded_->outputs())
        output.bytes.view().copy(context.tensors[*index++].data, output.bytes.view().size());
    }
    take_time(input_bytes, output_bytes);
  }

 private:
  void take_time(std::uint32_t input_bytes, std::uint32_t output_bytes) {
    const bool is_first = !std::exchange(has_weights_, true);
    if (is_first) {
      usb_.send(0, 1000, 10);
      usb_.send(2, 50'000, 500);
      usb_.add(0, URB_COMPLETE, 0x82, 16);
    }
    usb_.send(0, 4000, 20);
    usb_.send(1, input_bytes, 30);
    usb_.add(70, URB_COMPLETE, 0x81, 1);
    usb_.add(9, URB_COMPLETE, 0x81, output_bytes - 1);
    usb_.add(1, URB_COMPLETE, 0x82, 16);
    usleep(is_first ? 40'000 : 2'000);
  }

  bool is_ours_;
  MemoryFile file_;
  std::unique_ptr<LoadedModel> loaded_;
  UsbLog usb_;
  bool has_weights_ = false;
};

int take_custom_operators(Context* context, Delegate* delegate) {
  const Registration own{
      .init = [](Context* of, const char* parameters, std::size_t /*size*/) -> void* {
        LiteNode* node = nullptr;
        Registration* unused = nullptr;
        of->node_at(of, reinterpret_cast<const DelegateParameters*>(parameters)->nodes->first,
                    &node, &unused);
        return new Executable({node->custom_data, static_cast<std::size_t>(node->custom_size)});
      },
      .free = [](Context* /*of*/,
                 void* executable) { delete static_cast<Executable*>(executable); },
      .invoke =
          [](Context* of, LiteNode* node) {
            static_cast<Executable*>(node->user_data)->invoke(*of, *node);
            return 0;
          },
      .custom_name = "EdgeTpuDelegateForCustomOp",
      .version = 1};
  const IntArray* plan = nullptr;
  context->execution_plan(context, &plan);
  for (const int index : std::vector(plan->items().begin(), plan->items().end())) {
    LiteNode* node = nullptr;
    Registration* registration = nullptr;
    context->node_at(context, index, &node, &registration);
    const IntArray one{1, index};
    if (registration->custom_name != nullptr &&
        std::string_view(registration->custom_name) == "edgetpu-custom-op")
      context->replace(context, own, &one, delegate);
  }
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Its options are written to the file "delegate-options".
void* tflite_plugin_create_delegate(char** keys, char** values, std::size_t count,
                                    void (* /*complain*/)(const char*)) {
  std::ofstream options("delegate-options");
  for (std::size_t i = 0; i < count; ++i) {
    options << keys[i] << '=' << values[i] << '\n';
    if (std::string_view(keys[i]) == "device" && std::string_view(values[i]) != ":0")
      return nullptr;
  }
  // A lock of this kind belongs to the process, as the device does.
  const int device = open("edgetpu.lock", O_CREAT | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (lockf(device, F_TLOCK, 0) != 0) return nullptr;
  constexpr int allows_dynamic_tensors = 1;
  return new Delegate{.prepare = take_custom_operators, .flags = allows_dynamic_tensors};
}

void tflite_plugin_destroy_delegate(void* delegate) { delete static_cast<Delegate*>(delegate); }

void* edgetpu_list_devices(std::size_t* count) {
  *count = 1;
  return nullptr;
}
void edgetpu_free_devices(void* /*devices*/) {}
const char* edgetpu_version() { return "stand-in"; }
}
#pragma GCC visibility pop

}  // namespace infermeter
