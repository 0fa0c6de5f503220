#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"

// What the words in a table of accuracies stand for.
namespace infermeter {

// Whether a column's title names an error, a loss or the like.
bool names_an_error(const std::string& title);

// "cifar10", "cifar100" or "imagenet16", if the text names just one of NAS-Bench-201's data sets.
std::string data_set_in(const std::string& text);
// That of a NAS-Bench-201 network, and empty for any other model.
std::string data_set_of(const Record& record);

// All that a table may call the record's model, in lower case, with the most exact name first.
std::vector<std::string> names_for_model(const Record& record);

}  // namespace infermeter
