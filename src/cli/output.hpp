#pragma once

#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"

// How the commands that give records end.
namespace infermeter::cli {

void print_json_results(const std::vector<Record>& records, const RecordOptions& options);
void print_json_results(const std::vector<Record>& records, const RecordOptions& options,
                        const Json& more);

// After the results: prints their problems and `stopped_by`, and applies the gates.
Exit conclude(const std::vector<Record>& records, const RecordOptions& options,
              const std::optional<std::string>& stopped_by = {});

// Asks another machine. If that fails, --json still prints a document.
void ask_or_print_error(bool json, const std::function<void()>& ask);

}  // namespace infermeter::cli
