// The commands of a board's infermeter, which has no model reader, store or report.

#include "cli/commands.hpp"

namespace infermeter::cli {

std::span<const Command> commands() {
  static constexpr Command agent{"agent", agent_command, "offer this machine to a fleet"};
  return {&agent, 1};
}

std::string_view examples() { return "\n  infermeter agent --fleet nats://farm:4222 --key pi5\n"; }

}  // namespace infermeter::cli
