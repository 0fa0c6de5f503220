#pragma once

#include <string>

#include "base/platform.hpp"
#include "measure/survey.hpp"
#include "record/job.hpp"

namespace infermeter {

// A digest of all that makes two measurements the same point. `subject` is from Preparer::check.
// A change to it makes every stored point a stranger, to be measured again.
std::string identity_of(const Subject& subject, const Method& method, const Platform& platform,
                        const Installation& installation);

}  // namespace infermeter
