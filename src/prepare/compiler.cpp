// A runtime's compiler is a Python script. It gets one JSON request over its channel, writes the
// file that is named there, and answers {compiled_with} or {error}. Before that, it may send
// {progress, text} any number of times.

#include "prepare/steps.hpp"

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/machine/target.hpp"
#include "base/system/child_process.hpp"
#include "base/system/cores.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/formats.hpp"
#include "model/model.hpp"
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

// Lists the names and versions of all that the compiler may import.
std::string wheels_in(const fs::path& site_packages) {
  std::string wheels;
  for (const fs::path& entry : entries_of(site_packages)) {
    if (entry.extension() == ".dist-info") wheels += entry.filename();
  }
  return wheels;
}

// Prefers the Python of the environment PREFIX/lib/python3.N/site-packages to the user's.
fs::path python_for(const fs::path& site_packages) {
  const fs::path python = (site_packages / "../../../bin/python3").lexically_normal();
  return exists(python) ? python : "python3";
}

Json ask(const RuntimeDeclaration& runtime, const Json& request, const CompileSettings& settings) {
  const Duration timeout = settings.timeout;
  // Python runs isolated, so that a user's own onnx.py or the like is not imported.
  ChildProcess compiler(python_for(request.at("site_packages").get<std::string>()),
                        {"-I", runtime.compiler});
  try {
    compiler.channel().send(json_text(request), timeout);
    Json reply = Json::parse(compiler.channel().receive(timeout));
    for (; reply.contains("progress"); reply = Json::parse(compiler.channel().receive(timeout)))
      settings.on_progress(reply["progress"], reply.at("text"));
    if (reply.contains("error")) throw Failure("{}", reply["error"].get<std::string>());
    return reply;
  } catch (const ChannelTimeout&) {
    throw Failure("timed out: compiling did not finish within {} (--compile-timeout)",
                  format_duration(timeout));
  } catch (const ChannelClosed&) {
    const std::string ending = compiler.reap();
    throw Failure("crashed during compiling: the compiler {} after printing: {}", ending,
                  compiler.last_log_line());
  }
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

// Returns nothing unless the file is the one that its notes describe.
std::optional<Json> cached_notes(const fs::path& file, const fs::path& notes) {
  Json json = Json::parse(read_text(notes), nullptr, false);
  if (!json.is_object() || !is_regular_file(file) ||
      json["digest"] != digest_of({MappedFile(file).bytes()}))
    return std::nullopt;
  return json;
}

}  // namespace

void compile(Subject& subject, const std::function<Loadable()>& source,
             const RuntimeDeclaration& runtime, const CompileSettings& settings) try {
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
  const fs::path notes_file = fs::path(file).replace_extension(".json");

  make_private_folder(file.parent_path());
  auto lock = hold_cache_entry(file);
  auto notes_lock = hold_cache_entry(notes_file);
  std::optional<Json> notes = cached_notes(file, notes_file);
  if (notes) {
    subject.missing["compile_ms"] = fmt::format("it came from the cache; compiling had taken {}",
                                                format_ms(notes->at("compile_ms")));
  } else {
    // Another process may be compiling the same, so each works in a folder of its own.
    const TemporaryFolder work(file.parent_path());
    const auto work_lock = hold_cache_entry(work.path());
    std::shared_ptr<const FileDescriptor> tuning_lock;
    if (!tuning.is_null()) {
      make_private_folder(tuning.at("folder").get<std::string>());
      tuning_lock = hold_cache_entry(tuning.at("folder").get<std::string>());
    }
    const fs::path partial = work.path() / file.filename();
    const Loadable model = source();
    Json inputs = Json::array();
    for (const InputPlan& input : subject.inputs) inputs.push_back(input.tensor.spec);
    const Duration start = system_clock().now();
    notes = ask(runtime,
                {{"model", model.file.path},
                 {"format", model.format},
                 {"inputs", inputs},
                 {"device", subject.point.device},
                 {"options", subject.point.options},
                 {"precision", subject.precision()},
                 {"batch", subject.batch},
                 {"is_saved", settings.saved_extension.has_value()},
                 {"board", board},
                 {"tuning", tuning},
                 {"output", partial},
                 {"site_packages", site_packages}},
                settings);
    subject.compile_ms = to_ms(system_clock().now() - start);
    (*notes)["compile_ms"] = subject.compile_ms;
    (*notes)["digest"] = digest_of({MappedFile(partial).bytes()});
    write_atomically(work.path() / "notes", json_text(*notes));
    lock = hold_cache_entry(partial);
    notes_lock = hold_cache_entry(work.path() / "notes");
    move_into_cache(partial, file);
    move_into_cache(work.path() / "notes", notes_file);
  }
  if (subject.compile_ms) trim_compile_cache();
  subject.loadable = {.file = {.path = file, .cache_lock = lock},
                      .format = runtime.compiled_format,
                      .precision = subject.precision()};
  subject.compiled_with = notes->at("compiled_with");
  // A model that was given as a compiled file has its warnings already.
  if (subject.model.format == "onnx" && !settings.saved_extension) {
    // The file is an archive if the server is to link it.
    const bool is_linked = MappedFile(file).bytes().starts_with("\177ELF");
    const ModelFile compiled = is_linked ? read_model(file) : relax_format::read_archive({file});
    for (const Warning& warning : compiled.warnings) subject.warnings.push_back(warning);
  }
} catch (const fs::filesystem_error& error) {
  throw Failure("cannot write the cache {}: {}; name another folder in INFERMETER_CACHE",
                error.path1().string(), error.code().message());
}

}  // namespace infermeter
