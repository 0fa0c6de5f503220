#include "measure/spare_workers.hpp"

#include <algorithm>

#include "base/lists.hpp"
#include "base/machine/target.hpp"
#include "base/system/cores.hpp"
#include "base/text.hpp"
#include "stats/stopping.hpp"

namespace infermeter {
namespace {

// Each holds its runtime's memory while it waits.
constexpr std::size_t most_spares = 12;

// One core gains nothing by them, and the models on an RPC server share a connection.
bool can_have_spares(const Job& job, const Testbed& testbed) {
  const auto is_remote = [](const Subject& subject) { return is_over_rpc(subject.point.target); };
  return testbed.platform.affinity.size() > 1 && std::ranges::none_of(job.subjects, is_remote);
}

void note_failure(SpareWorkers::Spare& spare, const std::function<void()>& step) try {
  step();
} catch (const Failure& failure) {
  spare = {.error = one_line(failure.what())};
}

}  // namespace

SpareWorkers::SpareWorkers(const Job& job, const Testbed& testbed) : job_(job), testbed_(testbed) {
  // An accelerator may compile before the first launch, and that is timed.
  if (!can_have_spares(job, testbed) || devices_of(job) != std::vector<std::string>{"cpu"}) return;
  const bool is_open_comparison = job.subjects.size() > 1 && !job.method.is_gated;
  order(is_open_comparison ? stats::fewest_rounds_to_converge : stats::fewest_rounds,
        transformed(job.subjects, [](const Subject& subject) { return !subject.error; }));
}

std::vector<SpareWorkers::Spare> SpareWorkers::take(const std::vector<bool>& wanted) {
  if (!can_have_spares(job_, testbed_)) return {};
  if (by_launch_.empty()) {
    const std::size_t at_once = testbed_.platform.affinity.size() / wanted.size();
    order(std::min<std::size_t>(at_once, stats::fewest_rounds), wanted);
  }
  if (opening_.valid()) opening_.get();
  std::vector<Spare> taken = std::move(by_launch_.front());
  by_launch_.pop_front();
  return taken;
}

// This thread starts the processes, since a worker ends with the thread that started it.
void SpareWorkers::order(std::size_t launches, const std::vector<bool>& wanted) {
  const std::size_t subjects = wanted.size();
  by_launch_.resize(std::max<std::size_t>(std::min(launches, most_spares / subjects), 1));
  for (std::vector<Spare>& spares : by_launch_) {
    spares.resize(subjects);
    for (std::size_t i = 0; i < subjects; ++i) {
      if (!wanted[i]) continue;
      note_failure(spares[i],
                   [&] { spares[i].worker.process = testbed_.launcher(job_.method.timeout); });
    }
  }
  opening_ = std::async(std::launch::async, [this, subjects] {
    for_each_index(by_launch_.size() * subjects, true, [&](std::size_t i) {
      Spare& spare = by_launch_[i / subjects][i % subjects];
      if (!spare.worker.process) return;
      note_failure(spare, [&] {
        spare.worker.runtime =
            open_runtime(*spare.worker.process, job_.subjects[i % subjects].point, job_.method);
        spare.worker.process->suspend();
      });
    });
  });
}

}  // namespace infermeter
