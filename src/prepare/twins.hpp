#pragma once

#include <string>
#include <vector>

#include "record/job.hpp"

// Twins are forms of one network, such as a float file and a quantised one: their inputs and
// outputs match in number and shape, whatever their names and types.
namespace infermeter {

// Returns why the subject is no twin of the first, or nothing if it is one.
std::optional<std::string> why_no_twin(const Subject& subject, const Subject& first);

// Gives each twin of its baseline the same real input values as that, and marks it to have their
// outputs compared. Unless `always` is set, two built-in networks are no twins, and nor are
// subjects that differ only in settings that keep the arithmetic.
void pair_twins(std::vector<Subject>& subjects, bool always);

}  // namespace infermeter
