#pragma once

#include <string>
#include <vector>

namespace infermeter::networks::nb201 {

// Reads a comma list, in lower case, of indices, architectures, ranges like "0-299", strides like
// "0-299:10", samples like "sample-300-seed-7", and "all". Each index comes once. Throws BadInput.
std::vector<int> indices_of(const std::string& selection);

// Tells whether the text is meant as one item of such a list.
bool is_selection(const std::string& item);

}  // namespace infermeter::networks::nb201
