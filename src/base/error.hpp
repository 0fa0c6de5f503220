#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/core.h>

namespace infermeter {

// Something went wrong while working: a point fails, or the command exits with status 1.
// The message is one line for the user that names the cause.
class Failure : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The command line or a file that it names is wrong, so the command exits with status 2.
class BadInput : public Failure {
 public:
  using Failure::Failure;
};

// A runtime's server went away, which says nothing about the model.
class ServerLost : public Failure {
 public:
  using Failure::Failure;
};

// Runs `step`, and puts `subject` before the message of any BadInput that it throws.
template <typename Step>
auto naming(const std::string& subject, Step step) try {
  return step();
} catch (const BadInput& error) {
  throw BadInput("{}: {}", subject, error.what());
}

// Returns the system's text for the current errno.
std::string system_error_text();

}  // namespace infermeter
