#include "cli/commands.hpp"

#include <array>

namespace infermeter::cli {

std::span<const Command> commands() {
  static constexpr auto all = std::to_array<Command>({
      {"run", run_command, "measure models, at every combination of the settings given"},
      {"compare", compare_command,
       "measure them in turns, and say whether each is slower than the first"},
      {"sweep", sweep_command,
       "measure many points, from flags or a plan, skipping those already stored"},
      {"layers", layers_command, "show where the time goes, layer by layer"},
      {"history", history_command,
       "show a file's latency over its versions, and find the commits that changed it"},
      {"choose", choose_command, "search for the runtime, precision and threads to ship"},
      {"predict", predict_command, "learn a device, and predict latencies on it without running"},
      {"usb", usb_command, "split a Coral's captured USB traffic into phases"},
      {"inspect", inspect_command,
       "show a model's inputs, outputs, operators, parameters and MACs"},
      {"compile", compile_command, "save a model compiled for a runtime, or at another precision"},
      {"networks", networks_command, "list the built-in networks, or save one as ONNX"},
      {"devices", devices_command, "show this machine, its runtimes, devices and power sensors"},
      {"selftest", selftest_command, "check that infermeter can be trusted on this machine"},
      {"results", results_command, "list the stored records, or compare two sets of them"},
      {"export", export_command, "write them to a CSV, JSON or xlsx file"},
      {"report", report_command, "write them as an HTML page with charts"},
      {"agent", agent_command, "offer this machine to a fleet"},
      {"fleet", fleet_command, "show a fleet's devices and queues"},
      {"session", session_command, "measure one point at a time, for a program that searches"},
      {"completion", completion_command, "print the script that completes commands in a shell"},
  });
  return all;
}

std::string_view examples() {
  return R"(
  infermeter run resnet-18
  infermeter run model.onnx --batch 1,4 --threads all
  infermeter compare resnet-18 --runtime onnxruntime,openvino,opencv
  infermeter compare git:main:model.onnx model.onnx --fail-if-slower 2%
  infermeter choose model.onnx --require 'p99<20ms'
  infermeter layers model.onnx --top 10
  infermeter sweep nb201:0-299 && infermeter report search.html
)";
}

}  // namespace infermeter::cli
