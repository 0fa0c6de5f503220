#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "analysis/gates.hpp"
#include "cli/command_line.hpp"
#include "executors/executor.hpp"
#include "plan/grid.hpp"
#include "prepare/preparer.hpp"
#include "record/job.hpp"
#include "report/table.hpp"

// Options that several commands share.
namespace infermeter::cli {

struct RecordOptions {
  bool json = false;
  bool samples = false;
  bool markdown = false;
  std::optional<std::filesystem::path> db;
  Gates gates;

  void declare(CommandLine& line);
  void declare_store(CommandLine& line);
  void validate() const;
  std::filesystem::path store_path() const;
  Markup markup() const { return markdown ? Markup::markdown : Markup::plain; }
};

struct MeasureOptions {
  Arguments models;
  Axes axes;
  Method method;
  bool budget_given = false;
  std::string sysfs = "/sys";
  std::vector<std::string> tags;
  RecordOptions records;
  std::optional<std::filesystem::path> layer_folder;
  Access access;

  void declare(CommandLine& line, const std::string& budget_help =
                                      "Wall time for each point; a slow model stretches it (3s)");
  // After parsing. It also asks for the samples and the energy that the gates need.
  void validate();
};

// The grid of the models and axes. What it skips gets a note on standard error.
Grid grid_of(const MeasureOptions& options, Preparer& preparer);

std::int64_t parse_count(const std::string& text, std::int64_t smallest, std::int64_t largest);

void declare_passes(CommandLine& line, Method& method, bool of_sweeps);
void declare_json(CommandLine& line, bool& json);
void declare_seed(CommandLine& line, std::uint64_t& seed);
void declare_sysfs(CommandLine& line, std::string& sysfs);
// For a folder of this machine. Throws BadInput.
void require_sysfs(const std::string& sysfs);
void declare_ssh_config(CommandLine& line, Access& access);

void declare_meter(CommandLine& line, std::optional<std::string>& meter, const std::string& help);
void declare_compile_timeout(CommandLine& line, Duration& timeout);
void declare_axes(CommandLine& line, Axes& axes, Axis::Scope widest);

}  // namespace infermeter::cli
