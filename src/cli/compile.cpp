#include "base/error.hpp"
#include "base/json.hpp"
#include "base/system/output_file.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "executors/executor.hpp"
#include "plan/grid.hpp"
#include "report/export/exports.hpp"

namespace infermeter::cli {

Exit compile_command(const Arguments& arguments) {
  CommandLine line("compile",
                   "Save a model as a runtime would get it: compiled, or at another precision.",
                   R"(  infermeter compile resnet-18 --runtime tvm --save resnet-18.so
  infermeter compile model.onnx --runtime tvm --option target=arm/rk3399 --save model.tar
  infermeter compile model.onnx --precision fp16 --save model-fp16.onnx
  infermeter compile model.onnx --precision int8 --data samples.npz --save model-int8.onnx)");
  Arguments models;
  Request request;
  bool json = false;
  std::filesystem::path file;
  line.positionals("MODEL", models, "A model file, or a built-in network");
  line.option("--save", "FILE", "The file to write", [&](const std::string& text) { file = text; });
  declare_json(line, json);
  declare_some(line, request, {"--seed", "--compile-timeout", "--data"});
  declare_some(line, request, flags_of_axes(Axis::Scope::runtime));
  if (!line.parse(arguments)) return Exit::done;

  if (file.empty()) throw BadInput("name the file to write with --save FILE");
  if (!is_directory(absolute(file).parent_path()))
    throw BadInput("cannot write {}: there is no such folder", file.string());
  require_writable_file(file);
  models = expand_models(models);
  if (models.size() != 1) throw BadInput("compile takes one MODEL, not {}", models.size());
  require_no_pipeline(models[0]);
  if (exists(file) && std::filesystem::exists(models[0]) && equivalent(file, models[0]))
    throw BadInput("--save would overwrite the MODEL");
  CompileSettings settings{request.method.compile_timeout};
  settings.saved_extension = file.extension();
  std::vector<Point> points;
  Subject subject;
  std::string own_precision;
  with_listener([&](const EngineListener& listener) {
    settings.on_progress = listener.on_progress;
    Preparer preparer(settings);
    points = expand_grid(models, request.axes, preparer).points;
    if (points.size() != 1) throw BadInput("compile takes one value for each setting, not a list");
    const Platform platform = open_executor("local")->platform("/sys");
    own_precision = preparer.check(points[0], platform).loadable.precision;
    subject = preparer.prepare(points[0], platform);
  });
  if (subject.error) throw Failure("{}", *subject.error);
  const bool converted = subject.loadable.precision != own_precision;
  if (!subject.compiled_with && !converted) {
    throw BadInput("there is nothing to save: {} loads this model as it is", subject.point.runtime);
  }
  if (!subject.compiled_with && lower_case(file.extension().string()) != ".onnx") {
    throw BadInput(
        "without --runtime tvm the result is an ONNX file, so its name must end in .onnx");
  }
  if (!subject.compiled_with &&
      (points[0].batch || !points[0].shapes.empty() || !points[0].dims.empty())) {
    fmt::print(
        stderr,
        "note: a converted model keeps its open sizes, so give them again when you run it\n");
  }
  const MappedFile result(subject.loadable.file.path);
  write_output(file, kind_of_file(result.bytes()).value_or(FileKind::onnx), result.bytes());
  const std::string how = subject.compiled_with.value_or("converted to " + subject.precision());
  fmt::print("{}", json ? json_document({{"file", file},
                                         {"precision", subject.precision()},
                                         {"compiled_with", subject.compiled_with},
                                         {"compile_ms", subject.compile_ms}})
                        : one_line(fmt::format("{}: {}", file.string(), how)) + "\n");
  return Exit::done;
}

}  // namespace infermeter::cli
