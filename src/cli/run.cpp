#include "cli/output.hpp"

namespace infermeter::cli {

Exit run_command(const Arguments& arguments) {
  CommandLine line("run", "Measure models, one after the other, at every combination of the axes.",
                   R"(  infermeter run model.onnx
  infermeter run resnet-18 mobilenet --batch 1,4 --threads 1,all
  infermeter run bert.onnx --dim sequence=32:128:32 --json
  infermeter run detector.onnx --input images=street.npy --budget 10s
  infermeter run model.onnx --energy --pace 30hz --sustain 10m)");
  Request request;
  OutputOptions output;
  declare_measuring(line, request, output);
  if (!line.parse(arguments)) return Exit::done;
  return report(measure(request, output), request.gates, output);
}

}  // namespace infermeter::cli
