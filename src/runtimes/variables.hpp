#pragma once

#include <map>
#include <string>

namespace infermeter {

// This process's environment variables that change how fast some runtime is, and so are settings.
std::map<std::string, std::string> steering_variables();

}  // namespace infermeter
