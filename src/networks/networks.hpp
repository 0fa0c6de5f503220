#pragma once

#include <optional>
#include <string>
#include <vector>

#include "networks/builder.hpp"

namespace infermeter::networks {

// A sweep measures the networks again once this rises. Raise it with any change to a graph.
constexpr int version = 1;

// Lists the networks with a name of their own. NAS-Bench-201's are numbered instead.
const std::vector<std::string>& named_networks();

// Returns the canonical names that a user's text stands for: one, or many for "nb201:0-299". Other
// text gives none, and a wrong name that is meant as a built-in network throws BadInput.
std::vector<std::string> expand_name(const std::string& text);

// Takes the items of a comma list, and makes one name again of those like "nb201:1" and "5".
std::vector<std::string> rejoin_lists(const std::vector<std::string>& items);

// These take canonical names.
Blueprint blueprint_of(const std::string& name);
std::optional<std::string> architecture_of(const std::string& name);

}  // namespace infermeter::networks
