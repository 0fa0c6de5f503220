#pragma once

#include <map>
#include <string>

#include "cli/options.hpp"

namespace infermeter::cli {

// Fills a sweep's request from the plan among its models, if it has one, after its flags.
class PlanOptions {
 public:
  // Throws BadInput.
  PlanOptions(Request& request, const CommandLine& line);

  // Throws BadInput if an exclusion names what the sweep does not have.
  void require_known_exclusions() const;

  // The error, with the line of the plan that it is about, if that can be told.
  std::string located(const std::string& error) const;

 private:
  void apply(const std::string& file, const CommandLine& line);

  Request& request_;
  Row exclusion_places_;
  std::map<std::string, std::string> places_;  // The key is the words that an error would use.
};

}  // namespace infermeter::cli
