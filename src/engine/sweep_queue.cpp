// A sweep over a fleet. A job has all the visits that a point lacks, so that one device makes them,
// and they are stored together or not at all.

#include <set>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "engine/sweep.hpp"
#include "passes/profile/host/in_place.hpp"
#include "passes/summary.hpp"
#include "stats/stopping.hpp"

namespace infermeter {
namespace {

// What waits on the server, and so what the devices go on with while the client is away.
constexpr std::size_t most_posted_jobs = 2000;
constexpr std::int64_t most_posted_bytes = 2'000'000'000;
constexpr Duration between_collections = std::chrono::milliseconds(100);

// It changes with every commit.
std::string stage_of(const std::optional<Record>& stored) {
  return stored ? fmt::format("{} {} {}", stored->sweep.value().visits.size(), stored->started_at,
                              stored->elapsed_s)
                : "new";
}

}  // namespace

struct Sweep::Posted {
  std::size_t stop = 0;
  std::string stage;
  std::int64_t bytes = 0;
};

void Sweep::spread(std::vector<std::size_t> stops) {
  std::set<JobQueue*> queues;
  std::map<std::string, Posted> posted;
  std::int64_t bytes = 0;
  const auto can_post = [&] {
    return !stops.empty() && posted.size() < most_posted_jobs && bytes < most_posted_bytes;
  };
  const auto post = [&](std::size_t stop) {
    const std::optional<Record> stored = store_.standing(planned_.stops[stop].identity);
    review(stop, stored ? &*stored : nullptr);
    if (standings_[stop].owed == 0) return;
    JobQueue* queue = planned_.groups[planned_.stops[stop].group].executor->queue();
    queues.insert(queue);
    Posted job{stop, stage_of(stored)};
    const std::string ticket = ticket_for(job);
    bytes += job.bytes = queue->post(ticket, [&] { return all_visits_to(stop); });
    posted[ticket] = job;
  };
  const auto take = [&](JobQueue::Arrival arrival) {
    const Posted job = posted.extract(arrival.ticket).mapped();
    bytes -= job.bytes;
    // One that has vanished is still owed, and so is in the next pass.
    if (arrival.error || !arrival.records.empty()) commit_arrival(job, std::move(arrival));
  };
  while (!stops.empty() || !posted.empty()) {
    const Duration end = system_clock().now() + between_collections;
    for (; can_post() && system_clock().now() < end; stops.pop_back()) post(stops.back());
    system_clock().sleep_until(end);
    for (JobQueue* queue : queues) queue->collect(take);
  }
}

// The same command on the same store makes the same tickets, and so finds its jobs again.
std::string Sweep::ticket_for(const Posted& job) const {
  return digest_of({json_to_bytes(Json::array(
      {read_text("/proc/sys/kernel/hostname"), weakly_canonical(absolute(store_.path())),
       planned_.stops[job.stop].identity, job.stage, standings_[job.stop].owed, settings_.method,
       pace_.allows_revisits()}))});
}

Job Sweep::all_visits_to(std::size_t stop) {
  const PlannedPoint& planned = planned_.stops[stop];
  const int owed = standings_[stop].owed;
  Job job = job_for(planned.group);
  job.visits->reuse_workers = false;
  job.visits->keeps_workers = true;
  job.visits->fewest_visits = pace_.allows_revisits() ? std::min(owed, stats::fewest_rounds) : owed;
  job.visits->most_visits = owed;
  Subject& subject = job.subjects.emplace_back(prepare(stop));
  if (settings_.method.layers && standings_[stop].lacks_layers)
    InPlace(subject, preparer_, planned_.groups[planned.group].platform);
  return job;
}

void Sweep::commit_arrival(const Posted& job, JobQueue::Arrival arrival) {
  const PlannedPoint& planned = planned_.stops[job.stop];
  const Platform& platform = planned_.groups[planned.group].platform;
  preparer_.require_unchanged(planned.point);
  std::vector<Record> visits;
  for (auto& [subject, visit] : arrival.records) visits.push_back(std::move(visit));
  if (arrival.error) {
    visits.push_back(failed_record(preparer_.check(planned.point, platform), settings_.method,
                                   platform, one_line(*arrival.error)));
    visits.back().sweep.emplace();
  }
  for (Record& visit : visits) {
    if (!visit.kernel_shares) continue;
    // An earlier client may have posted it.
    Subject subject = prepare(job.stop);
    InPlace(subject, preparer_, platform).finish(visit);
  }
  const Record saved = store_.update_point(planned.identity, [&](std::optional<Record> record) {
    // Otherwise another process has stored these visits, or others in their stead.
    if (stage_of(record) != job.stage) return std::move(record.value());
    for (Record& visit : visits)
      record = with_stored(job.stop, std::move(record), std::move(visit));
    SweepState& sweep = record->sweep.value();
    if (pace_.allows_revisits() && record->status == Status::ok)
      sweep.planned_visits = static_cast<int>(sweep.visits.size());
    return std::move(*record);
  });
  note_visits(job.stop, saved, visits.size());
}

}  // namespace infermeter
