#include "prepare/edge_tpu.hpp"

#include <sstream>

#include "base/digest.hpp"
#include "base/system/child_process.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtimes/compile_cache.hpp"

namespace infermeter {
namespace {

struct Ending {
  std::string how;
  std::string printed;
};

// The compiler gives its reason between lines that it prints whatever happens.
std::string reason_in(const std::string& printed) {
  Row lines = split(printed, '\n');
  std::erase_if(lines, [](const std::string& line) {
    return trimmed(line).empty() || line.starts_with("Edge TPU Compiler version") ||
           line.starts_with("Started a compilation timeout") ||
           contains(line, "completed within timeout") || line.starts_with("Compilation failed!");
  });
  return lines.empty() ? "no reason" : one_line(join(lines, " ")).substr(0, 500);
}

Ending run_edge_tpu_compiler(const std::vector<std::string>& arguments, Duration timeout) {
  std::optional<ChildProcess> compiler;
  try {
    compiler.emplace("edgetpu_compiler", arguments);
  } catch (const Failure& failure) {
    throw Failure(
        "the model is not compiled for the Edge TPU, and infermeter {}. Install it, or "
        "give the _edgetpu.tflite file",
        failure.what());
  }
  try {
    // The compiler knows nothing of the channel, which closes when it ends.
    compiler->channel().receive(timeout);
  } catch (const ChannelTimeout&) {
    throw Failure("timed out: compiling did not finish within {} (--compile-timeout)",
                  format_duration(timeout));
  } catch (const ChannelClosed&) {
  }
  return {compiler->reap(), compiler->log()};
}

}  // namespace

EdgeTpuLog read_edge_tpu_log(std::string_view text) {
  EdgeTpuLog log;
  bool in_table = false;
  for (const std::string& line : split(text, '\n')) {
    std::istringstream words(line);
    std::string op;
    std::int64_t count = 0;
    std::string status;
    if (line.starts_with("Edge TPU Compiler version")) log.version = split(line, ' ').back();
    in_table = in_table || (line.starts_with("Operator") && line.ends_with("Status"));
    if (!in_table || !(words >> op >> count >> std::ws) || !std::getline(words, status)) continue;
    if (status == "Mapped to Edge TPU") {
      log.mapped += count;
    } else {
      log.unmapped.push_back(fmt::format("{} {} ({})", count, op, status));
    }
  }
  if (log.mapped == 0 && log.unmapped.empty())
    throw Failure("the log of edgetpu_compiler does not tell which operators it mapped");
  return log;
}

void compile_for_edge_tpu(Subject& subject, const Graph& graph, const CompileSettings& settings) {
  if (std::ranges::count(graph.operators, edge_tpu_operator, &Operator::op) > 0) return;
  static const std::string version =
      trimmed(run_edge_tpu_compiler({"--version"}, settings.timeout).printed);
  // The file may be a copy with one of the model's signatures.
  const std::string digest = digest_of({MappedFile(subject.loadable.file.path).bytes()});
  const std::filesystem::path folder = cache_folder() / "edgetpu" / digest_of({digest, version});
  const std::filesystem::path compiled = folder / "model_edgetpu.tflite";
  const Duration start = system_clock().now();
  const bool is_new = fill_device_cache(folder, [&] {
    const TemporaryFolder work(folder);
    // The compiler names its files after the model's.
    const std::filesystem::path source = work.path() / "model.tflite";
    write_atomically(source, MappedFile(subject.loadable.file.path).bytes());
    Row arguments{"-s", "-o", work.path()};
    // From version 16 on it has a limit of its own, of 180 s.
    if (parse_integer(split(split(version, ' ').back(), '.')[0]) >= 16) {
      arguments.emplace_back("--timeout_sec");
      arguments.push_back(fmt::format("{:.0f}", to_seconds(settings.timeout) + 1));
    }
    arguments.push_back(source);
    const Ending ending = run_edge_tpu_compiler(arguments, settings.timeout);
    if (ending.how != "exited with status 0" || !exists(work.path() / compiled.filename()))
      throw Failure("edgetpu_compiler {} without a model, after printing: {}", ending.how,
                    reason_in(ending.printed));
    for (const std::filesystem::path& made : entries_of(work.path(), "model_edgetpu."))
      move_into_cache(made, folder / made.filename());
  });
  const auto lock = hold_cache_entry(folder);
  if (is_new) subject.compile_ms = to_ms(system_clock().now() - start);

  const EdgeTpuLog log = read_edge_tpu_log(read_text(folder / "model_edgetpu.log"));
  if (log.mapped == 0) throw Failure("edgetpu_compiler does not map {}", join(log.unmapped));
  if (!log.unmapped.empty()) {
    warn(subject.warnings, "not_mapped",
         "edgetpu_compiler does not map {}, so these run on the CPU. Replace "
         "the first one, since the compiler stops there.",
         join(log.unmapped));
  }
  subject.loadable.file = {.path = compiled, .cache_lock = lock};
  subject.compiled_with = "edgetpu_compiler " + log.version;
}

}  // namespace infermeter
