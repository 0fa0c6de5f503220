#include <algorithm>
#include <array>
#include <cstdio>

#include "base/child_process.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "sensors/clock_journal.hpp"

namespace infermeter::cli {
namespace {

struct Command {
  std::string_view name;
  Exit (*execute)(const Arguments&);
  std::string_view summary;
};

constexpr auto commands = std::to_array<Command>({
    {"run", run_command, "measure models, at every combination of the settings given"},
    {"compare", compare_command,
     "measure them in turns, and say whether each is slower than the first"},
    {"sweep", sweep_command,
     "measure many points, from flags or a plan, skipping those already stored"},
    {"layers", layers_command, "show where the time goes, layer by layer"},
    {"usb", usb_command, "split a Coral's captured USB traffic into phases"},
    {"inspect", inspect_command, "show a model's inputs, outputs, operators, parameters and MACs"},
    {"compile", compile_command, "save a model compiled for a runtime, or at another precision"},
    {"networks", networks_command, "list the built-in networks, or save one as ONNX"},
    {"devices", devices_command, "show this machine, its runtimes, devices and power sensors"},
    {"results", results_command, "list the stored records, or compare two sets of them"},
    {"export", export_command, "write them to a CSV, JSON or xlsx file"},
    {"report", report_command, "write them as an HTML page with charts"},
});

void print_help() {
  fmt::print("What a neural network costs on a device.\n\nUsage: infermeter COMMAND [OPTIONS]\n\n");
  for (const Command& command : commands) fmt::print("  {:<10}{}\n", command.name, command.summary);
  fmt::print(R"(
Examples:
  infermeter run resnet-18
  infermeter run model.onnx --batch 1,4 --threads all
  infermeter compare resnet-18 --runtime onnxruntime,openvino,opencv
  infermeter compare old.onnx new.onnx --fail-if-slower 2%
  infermeter layers model.onnx --top 10
  infermeter sweep nb201:0-299 && infermeter report search.html

`infermeter COMMAND --help` lists a command's options, and `infermeter --version` the version.
)");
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
  for (const Command& command : commands) {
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
  std::fprintf(stderr, "error: %s\n", one_line(message).c_str());
  return status;
}

Exit execute(const Arguments& arguments) try {
  const Exit status = dispatch(arguments);
  if (std::fflush(stdout) != 0) throw Failure("cannot write the output: {}", system_error_text());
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
  return static_cast<int>(status);
}
