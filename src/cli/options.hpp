#pragma once

#include "cli/command_line.hpp"
#include "engine/options.hpp"
#include "report/table.hpp"

// The options that several commands share.
namespace infermeter::cli {

// How a command that gives records prints them.
struct OutputOptions {
  bool json = false;
  bool samples = false;
  bool markdown = false;

  void declare(CommandLine& line);
  void validate() const;
  Markup markup() const { return markdown ? Markup::markdown : Markup::plain; }
};

// Declares the models, the options for output, and all of the request's options.
void declare_measuring(CommandLine& line, Request& request, OutputOptions& output);

// Declares only these of the request's options.
void declare_some(CommandLine& line, Request& request, const Row& flags);

// The flags of the axes up to that scope, and --input.
Row flags_of_axes(Axis::Scope widest);

void declare_grouping(CommandLine& line, Method& method);
void declare_json(CommandLine& line, bool& json);

}  // namespace infermeter::cli
