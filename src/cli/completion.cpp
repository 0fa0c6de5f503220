#include <fmt/format.h>

#include "base/system/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "networks/networks.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter::cli {

Exit completion_command(const Arguments& arguments) {
  CommandLine line("completion", "Print the script that completes commands in bash and zsh.",
                   "  source <(infermeter completion)");
  bool runtimes = false;
  bool networks = false;
  line.flag("--runtimes", runtimes, "Instead, print the runtimes' names, which the script offers");
  line.flag("--networks", networks, "The same for the built-in networks");
  if (!line.parse(arguments)) return Exit::done;
  if (runtimes) {
    for (const RuntimeDeclaration& runtime : declared_runtimes()) fmt::print("{}\n", runtime.name);
  } else if (networks) {
    fmt::print("{}\n", join(networks::named_networks(), "\n"));
  } else {
    const MappedFile script(install_root() / "share/bash-completion/completions/infermeter");
    fmt::print("{}", script.bytes());
  }
  return Exit::done;
}

}  // namespace infermeter::cli
