#pragma once

#include "base/error.hpp"
#include "measure/observations.hpp"
#include "record/job.hpp"
#include "record/record.hpp"

namespace infermeter {

enum class Role { alone, baseline, rival, visit };

Record summarise(const Subject& subject, const Method& method, const Platform& platform,
                 const Observations& seen, Role role);

// Sets the figures that follow from the record's rounds. `levels` are the units of evidence: one
// for each launch, or else blocks.
void add_latency(Record& record, const std::vector<double>& levels, int launches);

// The median of a block's calls.
double level_ms(const std::vector<Duration>& samples);

// Of paired ratios, from so many launches.
Comparison comparison_of(const std::vector<double>& ratios, int launches, double tolerance);

// `field` is the one that the pass would have filled.
void fail_pass(Record& record, const std::string& field, const std::string& error);

// For a subject that never reached a worker, or whose figures cannot stand.
Record failed_record(const Subject& subject, const Method& method, const Platform& platform,
                     const std::string& error);
// The same for all of a job.
std::vector<Record> failed_records(const Job& job, const Platform& platform,
                                   const Failure& failure);

}  // namespace infermeter
