
#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"
#include "base/machine/target.hpp"
#include "base/system/child_process.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "sensors/clock_journal.hpp"

namespace infermeter::cli {
namespace {

void print_help() {
  fmt::print("What a neural network costs on a device.\n\nUsage: infermeter COMMAND [OPTIONS]\n\n");
  for (const Command& command : commands())
    fmt::print("  {:<12}{}\n", command.name, command.summary);
  fmt::print(
      "\nExamples:{}\n`infermeter COMMAND --help` lists a command's options, and `infermeter "
      "--version` the version.\n",
      examples());
}

Exit dispatch(const Arguments& arguments) {
  if (arguments.empty()) throw BadInput("no command was given; see `infermeter --help`");
  const std::string& name = arguments.front();
  if (name == "help" && arguments.size() == 2) return dispatch({arguments[1], "--help"});
  if (name == "--help" || name == "-h" || name == "help") {
    print_help();
    return Exit::done;
  }
  if (name == "--version") {
    fmt::print("infermeter {}\n", INFERMETER_VERSION);
    return Exit::done;
  }
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    if (command.name == name) return command.execute({arguments.begin() + 1, arguments.end()});
    names.emplace_back(command.name);
  }
  throw BadInput("unknown command '{}'{}; the commands are {}", name, suggestion(name, names),
                 join(names));
}

void restore_abandoned_clocks() {
  for (const std::string& line : recover_clocks())
    std::fprintf(stderr, "%s\n", one_line(line).c_str());
}

Exit complain(const char* message, Exit status) {
  std::fprintf(stderr, "error: %s\n", one_line(without_passwords(message)).c_str());
  return status;
}

Exit execute(const Arguments& arguments) try {
  const Exit status = dispatch(arguments);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw Failure("cannot write the output: {}", system_error_text());
  return status;
} catch (const BadInput& error) {
  return complain(error.what(), Exit::bad_input);
} catch (const std::bad_alloc&) {
  return complain("out of memory", Exit::failed);
} catch (const std::exception& error) {
  return complain(error.what(), Exit::failed);
}

}  // namespace
}  // namespace infermeter::cli

int main(int argc, char** argv) {
  infermeter::end_children_on_interrupt();
  infermeter::cli::restore_abandoned_clocks();
  const infermeter::cli::Exit status = infermeter::cli::execute({argv + 1, argv + argc});
  infermeter::cli::restore_abandoned_clocks();
  // Taking ONNX's and Protobuf's registries apart would take longer than some commands.
  std::fflush(nullptr);
  std::quick_exit(static_cast<int>(status));
}
