#pragma once

#include <functional>
#include <vector>

#include "base/clock.hpp"
#include "base/platform.hpp"
#include "measure/launch.hpp"
#include "record/job.hpp"
#include "record/record.hpp"

namespace infermeter {

struct Progress {
  int rounds = 0;
  double budget_used = 0;  // A fraction; above 1 for a slow model.
};
using ProgressListener = std::function<void(const Progress&)>;

// Where a measurement happens.
struct Bench {
  Launcher launcher;
  Clock& clock;
  Platform platform;
};

// One record for each subject, in order. A subject that fails gives a failed record.
std::vector<Record> measure(const Job& job, const Bench& bench,
                            const ProgressListener& on_progress = {});

}  // namespace infermeter
