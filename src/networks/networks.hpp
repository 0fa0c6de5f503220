#pragma once

#include <optional>
#include <string>
#include <vector>

#include "networks/builder.hpp"

// The built-in networks, by name.
namespace infermeter::networks {

// A sweep measures the networks again once this rises. Raise it with any change to a graph.
constexpr int version = 1;

// Those with a name of their own; NAS-Bench-201's are numbered.
const std::vector<std::string>& named_networks();

// The canonical names that a user's text stands for: one, or many for "nb201:0-299". None if it is
// not meant as a built-in network. Throws BadInput if it is, and is wrong.
std::vector<std::string> expand_name(const std::string& text);

// These take canonical names.
Blueprint blueprint_of(const std::string& name);
std::optional<std::string> architecture_of(const std::string& name);

}  // namespace infermeter::networks
