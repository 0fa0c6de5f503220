#pragma once

#include <span>
#include "cli/command_line.hpp"

namespace infermeter::cli {

enum class Exit { done = 0, failed = 1, bad_input = 2, gate_failed = 3, gate_undecided = 4 };

struct Command {
  std::string_view name;
  Exit (*execute)(const Arguments&);
  std::string_view summary;
};
// These return the commands of this build, and some lines for its help.
std::span<const Command> commands();
std::string_view examples();

Exit run_command(const Arguments& arguments);
Exit compare_command(const Arguments& arguments);
Exit sweep_command(const Arguments& arguments);
Exit layers_command(const Arguments& arguments);
Exit history_command(const Arguments& arguments);
Exit choose_command(const Arguments& arguments);
Exit predict_command(const Arguments& arguments);
Exit usb_command(const Arguments& arguments);
Exit inspect_command(const Arguments& arguments);
Exit compile_command(const Arguments& arguments);
Exit networks_command(const Arguments& arguments);
Exit devices_command(const Arguments& arguments);
Exit selftest_command(const Arguments& arguments);
Exit results_command(const Arguments& arguments);
Exit export_command(const Arguments& arguments);
Exit report_command(const Arguments& arguments);
Exit agent_command(const Arguments& arguments);
Exit fleet_command(const Arguments& arguments);
Exit session_command(const Arguments& arguments);
Exit completion_command(const Arguments& arguments);

}  // namespace infermeter::cli
