#pragma once

#include <string>
#include <vector>

#include "record/job.hpp"

// Twins are forms of one network, such as a float file and a quantised one: their inputs and
// outputs match in number and shape, whatever their names and types.
namespace infermeter {

// Why the subject is no twin of the first, or nothing.
std::optional<std::string> why_no_twin(const Subject& subject, const Subject& first);

// Gives each subject that is a twin of its baseline the same real input values as that, and marks
// it to have their outputs compared. Unless `always`, not if they differ only in settings that keep
// the arithmetic, or are two built-in networks.
void pair_twins(std::vector<Subject>& subjects, bool always);

}  // namespace infermeter
