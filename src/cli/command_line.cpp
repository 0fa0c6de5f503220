#include "cli/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter::cli {
namespace {

// This help leaves out CLI11's notes on types and repetition.
class PlainHelp final : public CLI::Formatter {
 public:
  PlainHelp() { column_width(28); }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_option_text().empty() ? "" : " " + option->get_option_text();
  }
};

}  // namespace

CommandLine::CommandLine(const std::string& command, const std::string& summary,
                         const std::string& examples)
    : app_(std::make_unique<CLI::App>(summary + "\n", "infermeter " + command)) {
  app_->formatter(std::make_shared<PlainHelp>());
  app_->footer("Examples:\n" + examples);
  app_->allow_extras();
}

CommandLine::~CommandLine() = default;

void CommandLine::flag(const std::string& name, bool& given, const std::string& help) {
  option(name, "", help, [&given](const std::string& value) { given = value == "true"; });
}

void CommandLine::option(const std::string& name, const std::string& value_name,
                         const std::string& help, std::function<void(const std::string&)> take) {
  names_.push_back(name);
  if (value_name.empty()) {
    app_->add_flag_function(
            name, [take](std::int64_t count) { take(count > 0 ? "true" : "false"); }, help)
        ->group(group_);
    return;
  }
  const auto take_each = [name, take = std::move(take)](const CLI::results_t& values) {
    for (const std::string& value : values) naming(name, [&] { take(value); });
    return true;
  };
  app_->add_option(name, CLI::callback_t(take_each), help)
      ->take_all()
      ->option_text(value_name)
      ->group(group_);
}

void CommandLine::positionals(const std::string& name, Arguments& values, const std::string& help) {
  app_->add_option(name, values, help);
}

bool CommandLine::was_given(const std::string& name) const { return app_->count(name) > 0; }

bool CommandLine::parse(const Arguments& arguments) {
  try {
    app_->parse(Arguments(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app_->help());
    return false;
  } catch (const CLI::ParseError& error) {
    throw BadInput("{}", error.what());
  }
  for (const std::string& extra : app_->remaining()) {
    if (extra == "--") continue;
    const std::string name = extra.substr(0, extra.find('='));
    throw BadInput("{} '{}'{}; see `{} --help`",
                   extra.starts_with('-') ? "unknown flag" : "unexpected argument", name,
                   suggestion(name, names_), app_->get_name());
  }
  return true;
}

}  // namespace infermeter::cli
