#pragma once

#include "measure/observations.hpp"
#include "record/job.hpp"
#include "record/record.hpp"

namespace infermeter {

enum class Role { alone, baseline, rival };

Record summarise(const Subject& subject, const Method& method, const Platform& platform,
                 const Observations& seen, Role role);

// For a subject that never reached a worker, or whose figures cannot stand.
Record failed_record(const Subject& subject, const Method& method, const Platform& platform,
                     const std::string& error);

}  // namespace infermeter
