#include "engine/options.hpp"

#include <algorithm>
#include <limits>

#include <unistd.h>

#include "base/error.hpp"
#include "base/system/cores.hpp"
#include "base/units.hpp"
#include "passes/spec.hpp"
#include "remote/model_cache.hpp"
#include "runtimes/compile_cache.hpp"

namespace infermeter {
namespace {

using Text = const std::string&;
using Options = std::vector<Option>;

constexpr std::int64_t most_samples = 10'000'000;
constexpr std::int64_t largest_seed = std::numeric_limits<std::int64_t>::max();

auto switch_of(bool& value) {
  return [&value](Text text) { value = text == "true"; };
}

// A plan gives a list one item at a time.
void add_affinity(std::optional<std::string>& affinity, Text text) {
  const std::string cores = (affinity ? *affinity + "," : "") + lower_case(trimmed(text));
  if (cores == "all") return;
  affinity = cores == "big" || cores == "little" ? cores : format_cores(parse_cores(cores));
}

double parse_similarity(Text text) {
  const double cosine =
      text.ends_with('%') ? parse_fraction(text) : parse_number(trimmed(text)).value_or(-1);
  if (!(cosine > 0 && cosine <= 1))
    throw BadInput("'{}' is not a cosine above 0 and up to 1, like 0.99", text);
  return cosine;
}

Options general_options(Request& request) {
  return {
      {"--fail-if", "'p99>33ms'",
       "Exit 3 if a time, size, rate, share or energy is past this, 4 if unsure",
       [&](Text text) { request.gates.limits.emplace_back(text); }},
      {"--db", "FILE", "The store ($INFERMETER_DB, else in the XDG data folder)",
       [&](Text text) {
         if (text.empty()) throw BadInput("it needs a file name");
         request.db = text;
       }},
      {"--tag", "TEXT", "Store this with the records; it may be repeated",
       [&](Text text) { add_tag(request.tags, text); }},
      {"--seed", "N", "Of generated inputs and built-in weights (0)",
       [&](Text text) { request.axes.seed = parse_count(text, 0, largest_seed); }},
      {"--sysfs", "DIR", "Where /sys is, as in a container",
       [&](Text text) { request.sysfs = text; }, false},
  };
}

Options axis_options(Axes& axes) {
  Options options;
  for (const Axis& axis : all_axes())
    options.push_back({"--" + axis.name, axis.value_name, axis.help,
                       [&](Text text) { axes.add(axis.name, text); }});
  options.push_back({"--input", "NAME=FILE",
                     "An input's values: .npy, .pb or one number; not a list",
                     [&](Text text) { axes.add_input(text); }});
  const auto file_for = [&](const char* key) {
    return [&axes, key](Text text) {
      if (text.empty()) throw BadInput("it needs a name");
      if (!axes.sample_files.emplace(key, text).second) throw BadInput("it takes one value");
    };
  };
  options.push_back({"--data", "PATH",
                     "Real samples: an .npz file, or a folder with one for each call",
                     file_for("data")});
  options.push_back({"--labels", "FILE.npy",
                     "The class of each sample, for accuracy; or OUTPUT=FILE.npy",
                     file_for("labels")});
  return options;
}

const char* help_of_budget(Sampling sampling) {
  if (sampling == Sampling::resumable)
    return "Wall time for each point (3s, and less as the sweep grows)";
  if (sampling == Sampling::searching) return "Wall time for the whole search (2m)";
  if (sampling == Sampling::by_version)
    return "Wall time for each version (700ms, and more where it may be a step)";
  return "Wall time for each point and pass (3s; a plain run takes about 1s)";
}

Options method_options(Request& request) {
  Method& method = request.method;
  return {
      {"--tolerance", "X%", "Go on until the launches agree to ± this, or the budget ends (1%)",
       [&](Text text) {
         method.tolerance = parse_fraction(text);
         method.is_quick = method.stops_when_gates_clear = false;
       }},
      {"--budget", "TIME", help_of_budget(request.sampling),
       [&](Text text) {
         request.schedule.budget = method.budget = parse_duration(text);
         method.is_quick = false;
       }},
      {"--min-samples", "N", "Time at least this many calls, whatever the budget",
       [&](Text text) { method.min_samples = parse_count(text, 0, most_samples); }},
      {"--timeout", "TIME", "Fail a load or an inference that takes longer (60s)",
       [&](Text text) { method.timeout = parse_duration(text); }},
      {"--compile-timeout", "TIME", "Fail a compilation that takes longer (30m)",
       [&](Text text) { method.compile_timeout = parse_duration(text); }},
      {"--pin-clocks", "", "Hold CPU and GPU clocks at their maximum meanwhile",
       switch_of(method.pin_clocks)},
      {"--affinity", "CORES", "Run on these: big, little, 4-7 or 0,2 (all)",
       [&](Text text) { add_affinity(method.affinity, text); }},
  };
}

Options pass_options(Method& method, bool is_run) {
  Options options;
  for (const PassSpec* pass : passes_by_position()) {
    for (const PassOption& option : pass->options) {
      if (option.flag.empty() || (is_run && !option.is_for_run)) continue;
      options.push_back({option.flag, option.value_name, option.help,
                         [&](Text text) { option.apply(method, text); }, option.is_for_plans});
    }
  }
  return options;
}

Options board_options(Access& access) {
  return {
      {"--ssh-config", "FILE", "Instead of ~/.ssh/config",
       [&](Text text) {
         if (::access(text.c_str(), R_OK) != 0)
           throw BadInput("cannot read {}: {}", text, system_error_text());
         access.ssh_config = text;
       },
       false},
      {"--cache-size", "SIZE",
       "How much to keep of compiled models, and on a board of models (4GB)",
       [&](Text text) {
         access.cache_bytes = remote::parse_cache_size(text);
         limit_compile_cache(*access.cache_bytes);
       },
       false},
  };
}

Options check_options(Method& method) {
  return {
      {"--output-tolerance", "X%", "How far outputs may be from the reference's (by precision)",
       [&](Text text) { method.output_tolerance = parse_fraction(text); }},
      {"--no-output-check", "", "Do not compare outputs with the reference's",
       switch_of(method.no_output_check)},
      {"--allow-software-device", "", "Accept a GPU driver that computes on the CPU",
       switch_of(method.allow_software_device)},
  };
}

Options comparison_options(Gates& gates) {
  return {
      {"--fail-if-slower", "X%", "Exit 3 if one is slower by more than this, 4 if unsure",
       [&](Text text) {
         // The last value holds, so that a wrapper's default can be overruled.
         std::erase_if(gates.allowances, [](const Allowance& earlier) {
           return earlier.flag.starts_with("--fail-if-slower");
         });
         gates.allowances.push_back(Allowance::of_slowdown(parse_fraction(text)));
       }},
      {"--fail-if-worse", "FIGURE=X%", "The same for any figure of --fail-if, as in memory=10%",
       [&](Text text) {
         for (Text item : split(text, ',')) gates.allowances.push_back(Allowance::parse(item));
       }},
      {"--min-similarity", "X", "Exit 3 if an output's cosine to the first's is below this",
       [&](Text text) { gates.lowest_cosine = parse_similarity(text); }},
  };
}

Options sweep_options(Request& request) {
  ScheduleRequest& schedule = request.schedule;
  return {
      {"--repetitions", "N", "Visits that each point is to have, stored ones included",
       [&](Text text) { schedule.repetitions = parse_count(text, 1, 1000); }},
      {"--fresh-workers", "", "Start a worker for every visit, for load time and memory",
       switch_of(schedule.fresh_workers)},
      {"--exclude", "AXIS=VALUE,...", "Leave out the points that match all of these",
       [&](Text text) { request.exclusions.emplace_back(text); }},
      {"--retry-failed", "", "Visit failed and invalid points again",
       switch_of(schedule.retry_failed)},
      {"--order-seed", "N", "Of the order of visits (random)",
       [&](Text text) { request.order_seed = parse_count(text, 0, largest_seed); }},
  };
}

}  // namespace

void Option::set(Text text) const {
  if (!value_name.empty()) return take(text);
  if (!has({"true", "false"}, lower_case(text))) throw BadInput("'{}' is not true or false", text);
  take(lower_case(text));
}

Options options_of(Request& request) {
  const bool is_sweep = request.sampling == Sampling::resumable;
  Options all;
  const auto add = [&](const char* group, const Options& options) {
    for (const Option& option : options) all.emplace_back(option).group = group;
  };
  add("Options", general_options(request));
  add("Axes, which take comma lists, and ranges like 1:16 or 8:64:8", axis_options(request.axes));
  add("Method", method_options(request));
  add("Further measurements",
      pass_options(request.method, request.sampling == Sampling::one_by_one));
  add("Boards", board_options(request.access));
  add("Checks", check_options(request.method));
  if (request.sampling == Sampling::interleaved) add("Gates", comparison_options(request.gates));
  if (is_sweep) add("Sweeping", sweep_options(request));
  // A search has requirements in place of gates, and makes no pass that would not decide it.
  if (request.sampling == Sampling::searching)
    std::erase_if(all, [](const Option& option) {
      return has({"--fail-if", "--layers", "--no-output-check"}, option.flag);
    });
  return all;
}

std::int64_t parse_count(Text text, std::int64_t smallest, std::int64_t largest) {
  const std::int64_t count = parse_integer(trimmed(text)).value_or(-1);
  if (count < smallest || count > largest)
    throw BadInput("'{}' is not a whole number from {} to {}", text, smallest, largest);
  return count;
}

void add_tag(std::vector<std::string>& tags, Text text) {
  const std::string tag = trimmed(text);
  if (tag.empty() || tag.size() > 200) throw BadInput("a tag has from 1 to 200 bytes");
  if (!has(tags, tag)) tags.insert(std::ranges::lower_bound(tags, tag), tag);
}

}  // namespace infermeter
