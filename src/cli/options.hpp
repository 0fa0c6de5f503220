#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "cli/command_line.hpp"
#include "record/job.hpp"
#include "sweep/axes.hpp"

// Options that several commands share.
namespace infermeter::cli {

struct RecordOptions {
  bool json = false;
  bool samples = false;
  std::optional<std::filesystem::path> db;

  void declare(CommandLine& line);
  std::filesystem::path store_path() const;
};

struct MeasureOptions {
  Arguments models;
  Axes axes;
  Method method;
  std::string sysfs = "/sys";
  RecordOptions records;

  void declare(CommandLine& line);
};

void declare_json(CommandLine& line, bool& json);
void declare_seed(CommandLine& line, std::uint64_t& seed);
void declare_sysfs(CommandLine& line, std::string& sysfs);
void declare_compile_timeout(CommandLine& line, Duration& timeout);
// --runtime, --device, --precision and --option.
void declare_runtime(CommandLine& line, Axes& axes);
// --batch, --shape, --dim and --input.
void declare_inputs(CommandLine& line, Axes& axes);

}  // namespace infermeter::cli
