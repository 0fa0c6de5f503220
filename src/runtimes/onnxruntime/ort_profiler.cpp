#include <fcntl.h>

#include "base/json.hpp"
#include "runtimes/onnxruntime/ort_loaded_model.hpp"

namespace infermeter::ort {
namespace {

struct NodeEvent {
  Kernel kernel;
  std::int64_t start_us = 0;
  double us = 0;
  std::vector<NodeEvent> inner;
};

// Some kernels compute on integers between inputs and outputs in floating point, and those with
// packed weights of a few bits choose by the CPU.
std::optional<std::string> precision_of(const std::string& op, const Json& details) {
  static const std::map<std::string, std::string> types{
      {"float", "fp32"},  {"float16", "fp16"}, {"double", "fp64"}, {"bfloat16", "bf16"},
      {"int8", "int8"},   {"uint8", "int8"},   {"int16", "int16"}, {"uint16", "int16"},
      {"int32", "int32"}, {"int64", "int64"},  {"bool", "bool"}};
  if (contains(op, "NBits")) return std::nullopt;
  if (contains(op, "Integer") || op.starts_with("DynamicQuantize") ||
      has({"QGemm", "QAttention"}, op))
    return "int8";
  const auto outputs = details.find("output_type_shape");
  if (outputs == details.end() || outputs->empty() || outputs->front().empty()) return std::nullopt;
  const auto type = types.find(outputs->front().begin().key());
  return type == types.end() ? std::nullopt : std::optional(type->second);
}

NodeEvent node_event(const Json& event) {
  const std::string name = event.at("name");
  const Json& details = event.at("args");
  const std::string provider = details.at("provider");
  Kernel kernel{name.substr(0, name.rfind("_kernel_time")), details.at("op_name")};
  kernel.precision = precision_of(kernel.op, details);
  if (provider == "CPUExecutionProvider") kernel.device = "cpu";
  if (kernel.op.starts_with("TRTKernel")) kernel.clue = Kernel::Clue::block;
  return {kernel, event.at("ts"), event.at("dur")};
}

// An event is written when it ends, so those of an If's or a Loop's body come before its own.
void add_outermost(std::vector<NodeEvent>& call, NodeEvent event) {
  auto first = call.end();
  while (first != call.begin() && std::prev(first)->start_us >= event.start_us) --first;
  event.inner.assign(std::move_iterator(first), std::move_iterator(call.end()));
  call.erase(first, call.end());
  call.push_back(std::move(event));
}

void write_events(ProfileWriter& writer, std::vector<NodeEvent>& events,
                  const std::string& within) {
  for (NodeEvent& event : events) {
    event.kernel.within = within;
    write_events(writer, event.inner, writer.add(std::move(event.kernel), event.us));
  }
}

}  // namespace

Profiler::Profiler(Ort::SessionOptions& options, bool with_graph) {
  options.EnableProfiling((folder_->path() / "events").c_str());
  if (!with_graph) return;
  options.SetOptimizedModelFilePath((folder_->path() / "graph.onnx").c_str());
  options.AddConfigEntry("session.optimized_model_external_initializers_file_name", "weights");
}

void Profiler::take_files() {
  for (const std::filesystem::path& file : entries_of(folder_->path())) {
    if (file.extension() == ".json")
      events_ = FileDescriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (file.extension() == ".onnx") graph_ = {"onnx", Blob(std::string(MappedFile(file).bytes()))};
  }
  folder_.reset();
}

KernelProfile Profiler::finish(Ort::Session& session, std::int64_t skipped_calls) {
  session.EndProfilingAllocated(Ort::AllocatorWithDefaultOptions());
  const MappedFile file(fmt::format("/proc/self/fd/{}", events_.get()));
  ProfileWriter writer;
  std::vector<NodeEvent> call;
  // The events are parsed one by one, since one tree of them all would take gigabytes.
  const auto take = [&](int depth, Json::parse_event_t step, const Json& event) {
    if (depth != 1 || step != Json::parse_event_t::object_end) return true;
    const std::string name = event.at("name");
    if (name.ends_with("_kernel_time")) add_outermost(call, node_event(event));
    if (name != "model_run") return false;
    if (skipped_calls-- <= 0) {
      writer.begin_call();
      write_events(writer, call, "");
    }
    call.clear();
    return false;
  };
  [[maybe_unused]] const Json rest = Json::parse(file.bytes(), take);
  KernelProfile profile = writer.finish(0.5);
  profile.graph = graph_;
  return profile;
}

}  // namespace infermeter::ort
