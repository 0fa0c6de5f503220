#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "engine/request.hpp"

namespace infermeter {

// One thing that a user can set in a request: by a flag, a key of a plan, or the library's `set`.
struct Option {
  std::string flag;
  std::string value_name;  // An option without this is a switch.
  std::string help;
  std::function<void(const std::string&)> take;  // This throws BadInput.
  // A plan may come from anyone, so it has no option that names a command or changes access.
  bool is_for_plans = true;
  std::string group;  // The help lists it under this heading.

  // Gives it a value as a user wrote it, which for a switch is true or false.
  void set(const std::string& text) const;
};

// The options that suit the request's way of sampling. They refer to the request.
std::vector<Option> options_of(Request& request);

std::int64_t parse_count(const std::string& text, std::int64_t smallest, std::int64_t largest);
void add_tag(Row& tags, const std::string& text);

}  // namespace infermeter
