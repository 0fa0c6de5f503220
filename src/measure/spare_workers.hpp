#pragma once

#include <deque>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "measure/loading.hpp"
#include "measure/testbed.hpp"

namespace infermeter {

// Fresh workers that open their runtimes before a launch needs them, several at once, while nothing
// is timed. No figure includes the time to open a runtime.
class SpareWorkers {
 public:
  struct Spare {
    OpenWorker worker;  // It is suspended.
    std::optional<std::string> error;
  };

  // Orders the workers of the launches that the job is sure to make, and does not wait for them.
  SpareWorkers(const Job& job, const Testbed& testbed);

  // Returns a worker for each subject that is wanted, once no other is still opening. The list is
  // empty if the job cannot have spares.
  std::vector<Spare> take(const std::vector<bool>& wanted);

 private:
  void order(std::size_t launches, const std::vector<bool>& wanted);

  const Job& job_;
  const Testbed& testbed_;
  std::deque<std::vector<Spare>> by_launch_;
  std::future<void> opening_;  // It comes last, so that it ends before the workers do.
};

}  // namespace infermeter
