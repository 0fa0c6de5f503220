#include "cli/options.hpp"

#include "base/error.hpp"

namespace infermeter::cli {

void OutputOptions::declare(CommandLine& line) {
  declare_json(line, json);
  line.flag("--samples", samples, "Include the raw samples in the JSON");
  line.flag("--markdown", markdown, "Print tables in Markdown");
}

void OutputOptions::validate() const {
  if (json && markdown) throw BadInput("choose one of --json and --markdown");
}

void declare_measuring(CommandLine& line, Request& request, OutputOptions& output) {
  line.positionals("MODEL", request.models,
                   "A model file, git:REV:PATH, or a built-in network: resnet-18, nb201:123");
  output.declare(line);
  for (const Option& option : options_of(request)) {
    line.group(option.group);
    line.option(option.flag, option.value_name, option.help, option.take);
  }
}

void declare_some(CommandLine& line, Request& request, const Row& flags) {
  for (const Option& option : options_of(request)) {
    if (has(flags, option.flag))
      line.option(option.flag, option.value_name, option.help, option.take);
  }
}

Row flags_of_axes(Axis::Scope widest) {
  Row flags{"--input"};
  for (const Axis& axis : all_axes()) {
    if (axis.scope <= widest) flags.push_back("--" + axis.name);
  }
  return flags;
}

void declare_grouping(CommandLine& line, Method& method) {
  line.option("--group", "module[:DEPTH]", "Also total the layers by the exporter's modules",
              [&method](const std::string& text) {
                method.passes[group_option] = parse_grouping(text);
                method.passes[layers_field] = true;
              });
}

void declare_json(CommandLine& line, bool& json) {
  line.flag("--json", json, "Print one JSON document");
}

}  // namespace infermeter::cli
