#pragma once

#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "engine/engine.hpp"
#include "report/terminal.hpp"

// How the commands that give records end.
namespace infermeter::cli {

void print_json_results(const std::vector<Record>& records, const OutputOptions& output,
                        const Json& more = {});

// Applies the gates, and prints the results with `print`, and then their problems. In Markdown, the
// gates' verdict comes first.
Exit conclude(const Results& results, const Gates& gates, const OutputOptions& output,
              const std::function<void()>& print);

using Formatter = std::function<std::string(const std::vector<Record>&, Markup)>;

// Prints the results, as JSON or with `format`, and concludes.
Exit report(const Results& results, const Gates& gates, const OutputOptions& output,
            const Formatter& format = format_results);

// These give `work` a listener, or an engine, whose notes and progress go to standard error.
void with_listener(const std::function<void(const EngineListener&)>& work);
void with_engine(Request& request, const std::function<void(Engine&)>& work);

// Settles the request and measures it.
Results measure(Request& request, const OutputOptions& output);

// Asks another machine. If that fails, --json still prints a document.
void ask_or_print_error(bool json, const std::function<void()>& ask);

}  // namespace infermeter::cli
