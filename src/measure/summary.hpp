#pragma once

#include "measure/observations.hpp"
#include "record/job.hpp"
#include "record/record.hpp"

namespace infermeter {

enum class Role { alone, baseline, rival };

Record summarise(const Subject& subject, const Method& method, const Platform& platform,
                 const Observations& seen, Role role);

}  // namespace infermeter
