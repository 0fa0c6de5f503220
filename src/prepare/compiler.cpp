#include "prepare/steps.hpp"

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/machine/target.hpp"
#include "base/system/cores.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/formats.hpp"
#include "model/model.hpp"
#include "prepare/python_step.hpp"
#include "runtimes/compile_cache.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

// Describes all that a compiler may take its target from.
std::string this_machine() {
  std::string description = environment_variable("CUDA_VISIBLE_DEVICES");
  for (const fs::path& gpu : entries_of("/proc/driver/nvidia/gpus"))
    description += split(read_text(gpu / "information"), '\n').front();
  for (const std::string& line : split(read_text("/proc/cpuinfo"), '\n')) {
    const bool tells =
        has({"model name", "flags", "Features", "CPU part"}, split(line, ':').front());
    if (tells && !contains(description, line)) description += line;
  }
  return description;
}

// Returns null unless the point is to be tuned. Tuning for longer goes on from what is in the
// database, so its name leaves the time out.
Json tuning_for(const Subject& subject, const RuntimeDeclaration& runtime, const Json& toolchain,
                const CompileSettings& settings) {
  auto options = subject.point.options;
  const auto asked = options.extract(runtime.tuning_option);
  if (!asked) return nullptr;
  const Duration length =
      naming("option " + asked.key(), [&] { return parse_duration(asked.mapped()); });
  const Point& point = subject.point;
  const std::vector<int> cores =
      subject.board || settings.cores.empty() ? usable_cores() : settings.cores;
  const int threads = point.threads.value_or(subject.board ? subject.board->usable_cores()
                                                           : static_cast<int>(cores.size()));
  Json key{toolchain,
           subject.model.digest,
           subject.precision(),
           point.device,
           point.target,
           options,
           threads,
           cores};
  for (const InputPlan& input : subject.inputs) key.push_back(input.tensor.spec);
  Json server;
  if (is_over_rpc(point.target)) {
    const Target target = parse_target(point.target);
    server = {{"host", target.host}, {"port", target.port}, {"key", target.key}};
  }
  return {{"seconds", to_seconds(length)},
          {"threads", threads},
          {"cores", cores},
          {"server", server},
          {"folder", cache_folder() / runtime.name / ("tuning-" + digest_of({json_text(key)}))}};
}

}  // namespace

void compile(Subject& subject, const std::function<Loadable()>& source,
             const RuntimeDeclaration& runtime, const CompileSettings& settings) {
  const bool is_served = is_over_rpc(subject.point.target);
  const bool path_is_the_boards = subject.board && !is_served;
  const fs::path library =
      choose_install(runtime, path_is_the_boards ? std::nullopt : subject.point.runtime_path);
  const Json board = subject.board
                         ? Json{{"cpu", subject.board->cpu},
                                {"architecture", subject.board->architecture},
                                {"triple", is_served ? subject.board->os : ""},
                                {"links", is_served},
                                {"ndk", environment_variable(runtime.linker_variable.c_str())}}
                         : Json();
  const fs::path site_packages = site_packages_of(library, runtime);
  const std::string toolchain = digest_of(
      {this_machine(), wheels_in(site_packages), MappedFile(library).bytes(), json_text(board)});
  const Json tuning = tuning_for(subject, runtime, toolchain, settings);
  const std::string key =
      digest_of({subject.cache_key, toolchain, MappedFile(runtime.compiler).bytes(),
                 settings.saved_extension.value_or(""), json_text(tuning)});
  const fs::path file =
      cache_folder() / runtime.name / (key + settings.saved_extension.value_or(".so"));
  std::shared_ptr<const FileDescriptor> tuning_lock;
  Loadable model;
  const auto request = [&]() -> Json {
    if (!tuning.is_null()) {
      make_private_folder(tuning.at("folder").get<std::string>());
      tuning_lock = hold_cache_entry(tuning.at("folder").get<std::string>());
    }
    model = source();
    Json inputs = Json::array();
    for (const InputPlan& input : subject.inputs) inputs.push_back(input.tensor.spec);
    return {{"model", model.file.path},
            {"format", model.format},
            {"inputs", inputs},
            {"device", subject.point.device},
            {"options", subject.point.options},
            {"precision", subject.precision()},
            {"batch", subject.batch},
            {"is_saved", settings.saved_extension.has_value()},
            {"board", board},
            {"tuning", tuning}};
  };
  const StepResult result =
      take_step({"compiling", runtime.compiler, site_packages, file, request}, settings, subject);
  subject.loadable = {
      .file = result.file, .format = runtime.compiled_format, .precision = subject.precision()};
  subject.compiled_with = result.notes.at("compiled_with");
  // A model that was given as a compiled file has its warnings already.
  if (subject.model.format == "onnx" && !settings.saved_extension) {
    // The file is an archive if the server is to link it.
    const bool is_linked = MappedFile(file).bytes().starts_with("\177ELF");
    const ModelFile compiled = is_linked ? read_model(file) : relax_format::read_archive({file});
    for (const Warning& warning : compiled.warnings) subject.warnings.push_back(warning);
  }
}

}  // namespace infermeter
