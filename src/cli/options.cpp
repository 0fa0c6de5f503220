#include "cli/options.hpp"

#include <algorithm>
#include <limits>

#include <unistd.h>
#include "base/error.hpp"
#include "base/machine/target.hpp"
#include "base/system/compile_cache.hpp"
#include "base/system/cores.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/selection.hpp"
#include "passes/spec.hpp"
#include "remote/model_cache.hpp"
#include "store/store.hpp"

namespace infermeter::cli {
namespace {

using Text = const std::string&;

constexpr std::int64_t most_samples = 10'000'000;

std::string named(Text text, const char* what) {
  if (trimmed(text).empty()) throw BadInput("it needs {}", what);
  return trimmed(text);
}

// A plan gives a list one item at a time.
void add_affinity(std::optional<std::string>& affinity, Text text) {
  const std::string cores = (affinity ? *affinity + "," : "") + lower_case(trimmed(text));
  if (cores == "all") return;
  affinity = cores == "big" || cores == "little" ? cores : format_cores(parse_cores(cores));
}

void declare_power(CommandLine& line, Method& method) {
  line.group("Energy, pace and heat");
  declare_passes(line, method, false);
  line.flag("--pin-clocks", method.pin_clocks,
            "Hold CPU and GPU clocks at their maximum meanwhile");
  line.option("--affinity", "CORES", "Run on these: big, little, 4-7 or 0,2 (all)",
              [&](Text text) { add_affinity(method.affinity, text); });
}

}  // namespace

std::int64_t parse_count(Text text, std::int64_t smallest, std::int64_t largest) {
  const std::int64_t count = parse_integer(trimmed(text)).value_or(-1);
  if (count < smallest || count > largest)
    throw BadInput("'{}' is not a whole number from {} to {}", text, smallest, largest);
  return count;
}

Grid grid_of(const MeasureOptions& options, Preparer& preparer) {
  Grid grid = expand_grid(expand_models(options.models), options.axes, preparer);
  constexpr std::size_t most_notes = 10;
  for (std::size_t i = 0; i < std::min(grid.notes.size(), most_notes); ++i)
    fmt::print(stderr, "note: skipped, as {}\n", one_line(grid.notes[i]));
  if (grid.notes.size() > most_notes)
    fmt::print(stderr, "note: skipped {} more\n", grid.notes.size() - most_notes);
  return grid;
}

void declare_passes(CommandLine& line, Method& method, bool of_sweeps) {
  for (const PassSpec* pass : passes_by_position()) {
    for (const PassOption& option : pass->options) {
      if (!option.flag.empty() && option.is_only_for_sweeps == of_sweeps)
        line.option(option.flag, option.value_name, option.help,
                    [&](Text text) { option.apply(method, text); });
    }
  }
}

void declare_json(CommandLine& line, bool& json) {
  line.flag("--json", json, "Print one JSON document");
}

void declare_seed(CommandLine& line, std::uint64_t& seed) {
  line.option("--seed", "N", "Of generated inputs and built-in weights (0)", [&](Text text) {
    seed = parse_count(text, 0, std::numeric_limits<std::int64_t>::max());
  });
}

void declare_sysfs(CommandLine& line, std::string& sysfs) {
  line.option("--sysfs", "DIR", "Where /sys is, as in a container",
              [&](Text text) { sysfs = text; });
}

void require_sysfs(Text sysfs) {
  if (sysfs != "/sys" && !std::filesystem::is_directory(sysfs))
    throw BadInput("--sysfs: {} is not a folder", sysfs);
}

void declare_ssh_config(CommandLine& line, Access& access) {
  line.option("--ssh-config", "FILE", "Instead of ~/.ssh/config", [&](Text text) {
    if (::access(text.c_str(), R_OK) != 0)
      throw BadInput("cannot read {}: {}", text, system_error_text());
    access.ssh_config = text;
  });
}

void declare_meter(CommandLine& line, std::optional<std::string>& meter, const std::string& help) {
  line.option("--meter", "COMMAND", help, [&](Text text) { meter = named(text, "a command"); });
}

void declare_compile_timeout(CommandLine& line, Duration& timeout) {
  line.option("--compile-timeout", "TIME", "Fail a compilation that takes longer (30m)",
              [&](Text text) { timeout = parse_duration(text); });
}

void declare_axes(CommandLine& line, Axes& axes, Axis::Scope widest) {
  for (const Axis& axis : all_axes()) {
    if (axis.scope <= widest)
      line.option("--" + axis.name, axis.value_name, axis.help,
                  [&](Text text) { axes.add(axis.name, text); });
  }
  line.option("--input", "NAME=FILE", "An input's values: .npy, .pb or one number; not a list",
              [&](Text text) { axes.add_input(text); });
}

void RecordOptions::declare(CommandLine& line) {
  declare_json(line, json);
  line.flag("--samples", samples, "Include the raw samples in the JSON");
  line.flag("--markdown", markdown, "Print tables in Markdown");
  line.option("--fail-if", "'p99>33ms'",
              "Exit 3 if a time, size, rate, share or energy is past this, 4 if unsure",
              [&](Text text) { gates.limits.emplace_back(text); });
  declare_store(line);
}

void RecordOptions::validate() const {
  if (json && markdown) throw BadInput("choose one of --json and --markdown");
}

void RecordOptions::declare_store(CommandLine& line) {
  line.option("--db", "FILE", "The store ($INFERMETER_DB, else in the XDG data folder)",
              [&](Text text) {
                if (text.empty()) throw BadInput("it needs a file name");
                db = text;
              });
}

std::filesystem::path RecordOptions::store_path() const { return db ? *db : default_store_path(); }

void MeasureOptions::validate() {
  records.validate();
  if (models.empty())
    throw BadInput("no MODEL was given: name a file, or a network such as resnet-18");
  records.gates.ask_of(method);
  for (const PassSpec& pass : passes()) {
    if (pass.settle != nullptr) pass.settle(method, axes.of("device"));
  }
  access.timeout = method.timeout;
  if (axes.of("on").empty() || has(axes.of("on"), "local")) require_sysfs(sysfs);
  for (Text target : axes.of("on")) {
    parse_target(target);
    require_possible(target, method);
    if (std::ranges::any_of(axes.typed["runtime"],
                            [](Text text) {
                              return matches("*= all,*", text + ",") ||
                                     matches("*=all,*", text + ",");
                            }) &&
        transport_of(target).sends_jobs)
      throw BadInput(
          "--runtime NAME=all means this machine's installs: give the paths that `infermeter "
          "devices --on {}` lists",
          target);
  }
}

void MeasureOptions::declare(CommandLine& line, const std::string& budget_help) {
  line.positionals("MODEL", models, "A model file, or a built-in network: resnet-18, nb201:123");
  records.declare(line);
  line.option("--tag", "TEXT", "Store this with the records; it may be repeated",
              [&](Text text) { add_tag(tags, text); });
  declare_seed(line, axes.seed);
  declare_sysfs(line, sysfs);

  line.group("Axes, which take comma lists, and ranges like 1:16 or 8:64:8");
  declare_axes(line, axes, Axis::Scope::measuring);

  line.group("Method");
  line.option("--tolerance", "X%", "Stop once the 95% interval is within ± this (1%)",
              [&](Text text) { method.tolerance = parse_fraction(text); });
  line.option("--budget", "TIME", budget_help, [&](Text text) {
    method.budget = parse_duration(text);
    budget_given = true;
  });
  line.option("--min-samples", "N", "Time at least this many calls, whatever the budget",
              [&](Text text) { method.min_samples = parse_count(text, 0, most_samples); });
  line.option("--timeout", "TIME", "Fail a load or an inference that takes longer (60s)",
              [&](Text text) { method.timeout = parse_duration(text); });
  declare_compile_timeout(line, method.compile_timeout);

  declare_power(line, method);

  line.group("Boards");
  declare_ssh_config(line, access);
  line.option("--cache-size", "SIZE",
              "How much to keep of compiled models, and on a board of models (4GB)",
              [&](Text text) {
                access.cache_bytes = remote::parse_cache_size(text);
                limit_compile_cache(remote::parse_cache_size(text));
              });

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
