#include "cli/options.hpp"

#include <limits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "store/store.hpp"

namespace infermeter::cli {
namespace {

using Text = const std::string&;

constexpr std::int64_t most_samples = 10'000'000;

std::int64_t parse_count(Text text, std::int64_t largest) {
  const std::int64_t count = parse_integer(trimmed(text)).value_or(-1);
  if (count < 0 || count > largest)
    throw BadInput("'{}' is not a whole number from 0 to {}", text, largest);
  return count;
}

}  // namespace

void declare_json(CommandLine& line, bool& json) {
  line.flag("--json", json, "Print one JSON document");
}

void declare_seed(CommandLine& line, std::uint64_t& seed) {
  line.option("--seed", "N", "Of generated inputs and built-in weights (0)", [&](Text text) {
    seed = parse_count(text, std::numeric_limits<std::int64_t>::max());
  });
}

void declare_sysfs(CommandLine& line, std::string& sysfs) {
  line.option("--sysfs", "DIR", "Where /sys is, as in a container", [&](Text text) {
    if (!std::filesystem::is_directory(text)) throw BadInput("{} is not a folder", text);
    sysfs = text;
  });
}

void declare_compile_timeout(CommandLine& line, Duration& timeout) {
  line.option("--compile-timeout", "TIME", "Fail a compilation that takes longer (30m)",
              [&](Text text) { timeout = parse_duration(text); });
}

void declare_runtime(CommandLine& line, Axes& axes) {
  line.option("--runtime", "NAME[=PATH]", "The runtime, and which install (suits the file)",
              [&](Text text) { axes.add_runtimes(text); });
  line.option("--device", "NAME", "One that `infermeter devices` lists (cpu)",
              [&](Text text) { axes.add_devices(text); });
  line.option("--precision", "NAME", "fp32, fp16, bf16 or tf32 (the file's own)",
              [&](Text text) { axes.add_precisions(text); });
  line.option("--option", "KEY=VALUE", "A setting of the runtime's own",
              [&](Text text) { axes.add_options(text); });
}

void declare_inputs(CommandLine& line, Axes& axes) {
  line.option("--batch", "N", "The batch size (the file's own, or 1 if open)",
              [&](Text text) { axes.add_batches(text); });
  line.option("--shape", "NAME=1x3x8x8", "One input's shape",
              [&](Text text) { axes.add_shapes(text); });
  line.option("--dim", "NAME=N", "A named dimension, wherever it occurs",
              [&](Text text) { axes.add_dims(text); });
  line.option("--input", "NAME=FILE", "An input's values: .npy, .pb or one number; not a list",
              [&](Text text) { axes.add_input(text); });
}

void RecordOptions::declare(CommandLine& line) {
  declare_json(line, json);
  line.flag("--samples", samples, "Include the raw samples in the JSON");
  line.option("--db", "FILE", "The store ($INFERMETER_DB, else in the XDG data folder)",
              [&](Text text) {
                if (text.empty()) throw BadInput("it needs a file name");
                db = text;
              });
}

std::filesystem::path RecordOptions::store_path() const { return db ? *db : default_store_path(); }

void MeasureOptions::declare(CommandLine& line) {
  line.positionals("MODEL", models, "A model file, or a built-in network: resnet-18, nb201:123");
  records.declare(line);
  declare_seed(line, axes.seed);
  declare_sysfs(line, sysfs);

  line.group("Axes, which take comma lists, and ranges like 1:16 or 8:64:8");
  declare_runtime(line, axes);
  line.option("--threads", "N|all", "The runtime's threads (1)",
              [&](Text text) { axes.add_threads(text); });
  line.option("--on", "TARGET", "Where to measure (local)",
              [&](Text text) { axes.add_targets(text); });
  declare_inputs(line, axes);

  line.group("Method");
  line.option("--tolerance", "X%", "Stop once the 95% interval is within ± this (1%)",
              [&](Text text) { method.tolerance = parse_fraction(text); });
  line.option("--budget", "TIME", "Wall time for each point; a slow model stretches it (3s)",
              [&](Text text) { method.budget = parse_duration(text); });
  line.option("--min-samples", "N", "Time at least this many calls, whatever the budget",
              [&](Text text) { method.min_samples = parse_count(text, most_samples); });
  line.option("--timeout", "TIME", "Fail a load or an inference that takes longer (60s)",
              [&](Text text) { method.timeout = parse_duration(text); });
  declare_compile_timeout(line, method.compile_timeout);

  line.group("Checks");
  line.option("--output-tolerance", "X%",
              "How far outputs may be from the reference's (by precision)",
              [&](Text text) { method.output_tolerance = parse_fraction(text); });
  line.flag("--no-output-check", method.no_output_check,
            "Do not compare outputs with the reference's");
  line.flag("--allow-software-device", method.allow_software_device,
            "Accept a GPU driver that computes on the CPU");
}

}  // namespace infermeter::cli
