#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace infermeter::cli {

using Arguments = std::vector<std::string>;

// One command's flags. It keeps CLI11's header, which is slow to compile, in one file.
class CommandLine {
 public:
  CommandLine(const std::string& command, const std::string& summary, const std::string& examples);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  // The heading in the help of the options that follow.
  void group(std::string title) { group_ = std::move(title); }
  void flag(const std::string& name, bool& given, const std::string& help);
  // Without a `value_name` it is a switch, and gives "true". `take` is called for each use. Its
  // BadInput is prefixed with the option's name.
  void option(const std::string& name, const std::string& value_name, const std::string& help,
              std::function<void(const std::string&)> take);
  void positionals(const std::string& name, Arguments& values, const std::string& help);

  // Returns false if it printed the help instead. Throws BadInput.
  bool parse(const Arguments& arguments);

  const std::vector<std::string>& names() const { return names_; }
  bool was_given(const std::string& name) const;

 private:
  std::unique_ptr<CLI::App> app_;
  std::string group_ = "Options";
  std::vector<std::string> names_{"--help"};
};

}  // namespace infermeter::cli
