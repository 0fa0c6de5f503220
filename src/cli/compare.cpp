#include "cli/output.hpp"

namespace infermeter::cli {

Exit compare_command(const Arguments& arguments) {
  CommandLine line(
      "compare",
      "Measure every combination in turns, and set each later model against the first, at "
      "the\nsame settings. With one model, set each point against the first.",
      R"(  infermeter compare old.onnx new.onnx
  infermeter compare old.onnx new.onnx --fail-if-slower 2% --json
  infermeter compare resnet-18 --runtime onnxruntime,openvino,tvm
  infermeter compare float.tflite int8.tflite --min-similarity 0.95
  infermeter compare resnet-18 --threads 1,2
  infermeter compare model.onnx --option graph_optimization_level=all,basic)");
  Request request{Sampling::interleaved};
  OutputOptions output;
  declare_measuring(line, request, output);
  if (!line.parse(arguments)) return Exit::done;
  return report(measure(request, output), request.gates, output);
}

}  // namespace infermeter::cli
