#include "engine/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <tuple>
#include <utility>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/system/cores.hpp"
#include "base/text.hpp"
#include "engine/host_steps.hpp"
#include "engine/reference_network.hpp"
#include "passes/spec.hpp"
#include "passes/summary.hpp"
#include "record/correction.hpp"
#include "stats/stopping.hpp"

namespace infermeter {
namespace {

// A job's models are all prepared before it starts, and its workers end with it.
constexpr std::size_t most_points_per_job = 40;
constexpr std::int64_t most_bytes_per_job = 100'000'000;

// These limit what waits in a queue, and so what its devices go on with while the client is away.
constexpr std::size_t most_queued_jobs = 2000;
constexpr std::int64_t most_queued_bytes = 2'000'000'000;
constexpr Duration between_collections = std::chrono::milliseconds(100);

// A screening revisits batch by batch, so that a stop costs only the last batch its revisits.
constexpr std::size_t most_points_per_batch = 300;

std::string stage_of(const std::optional<Record>& stored) {
  return stored ? fmt::format("{} {} {}", stored->sweep.value().visits.size(), stored->started_at,
                              stored->elapsed_s)
                : "new";
}

}  // namespace

Sweep::Sweep(const PlannedSweep& planned, const Schedule& schedule, const Request& request,
             Preparer& preparer, Store& store)
    : planned_(planned),
      schedule_(schedule),
      request_(request),
      method_(request.method),
      preparer_(preparer),
      store_(store),
      order_(request.order_seed.value_or(std::random_device()())),
      standings_(planned.points.size()),
      places_(planned.points.size()) {
  method_.budget = schedule.budget();
}

void Sweep::run(const std::function<void(const SweepProgress&)>& on_progress) {
  on_progress_ = on_progress;
  std::vector<std::size_t> points(standings_.size());
  std::iota(points.begin(), points.end(), 0);
  for (const std::size_t point : points) adopt(point);
  points = owed_among(std::move(points));
  const std::size_t most = schedule_.is_screening() ? most_points_per_batch : points.size();
  while (!points.empty()) {
    const auto first = points.end() - static_cast<std::ptrdiff_t>(std::min(most, points.size()));
    const std::vector<std::size_t> batch(first, points.end());
    points.erase(first, points.end());
    visit_all_owed(batch);
    for (std::size_t passes = 0; schedule_.allows_revisits() && choose_revisits(batch, passes);
         ++passes)
      visit_all_owed(batch);
  }
}

// They come in shuffled order.
std::vector<std::size_t> Sweep::owed_among(std::vector<std::size_t> points) {
  std::erase_if(points, [&](std::size_t point) { return standings_[point].owed == 0; });
  std::shuffle(points.begin(), points.end(), order_);
  return points;
}

void Sweep::visit_all_owed(const std::vector<std::size_t>& points) {
  for (auto owed = owed_among(points); !owed.empty(); owed = owed_among(points)) {
    on_progress_(progress_);
    visit_each(std::move(owed));
  }
}

// A queued job has all of its point's visits, so that one device makes them.
bool Sweep::choose_revisits(std::vector<std::size_t> points, std::size_t passes_made) {
  const std::vector<double> doubts = doubts_of(places_);
  const double share = share_to_revisit(passes_made, reference_.has_value());
  const auto most =
      static_cast<std::size_t>(std::lround(share * static_cast<double>(points.size())));
  std::erase_if(points, [&](std::size_t point) {
    return doubts[point] == 0 || !standings_[point].visited || standings_[point].is_settled ||
           executor_of(point).has_queue();
  });
  std::ranges::sort(points, std::greater(), [&](std::size_t point) { return doubts[point]; });
  points.resize(std::min(points.size(), most));
  for (const std::size_t point : points) {
    standings_[point].is_in_doubt = true;
    review(point, store_.standing(planned_.points[point].identity));
  }
  return !points.empty();
}

Executor& Sweep::executor_of(std::size_t point) const {
  return *planned_.groups[planned_.points[point].group].executor;
}

void Sweep::review(std::size_t point, const std::optional<Record>& stored) {
  Standing& standing = standings_[point];
  const bool ok = stored && stored->status == Status::ok;
  const int owed =
      standing.visited && !ok
          ? 0
          : std::max(schedule_.visits_owed(stored ? &*stored : nullptr, standing.visited),
                     standing.is_in_doubt ? 1 : 0);
  progress_.visits_left += owed - std::exchange(standing.owed, owed);
  standing.done_passes.clear();
  for (const PassSpec* pass : passes_asked_by(method_)) {
    if (ok && pass->runs_once && !stored->failed_passes.contains(pass->name))
      standing.done_passes.push_back(pass->name);
  }
  standing.stage = stage_of(stored);
  standing.is_settled = ok && stored->converged;
  places_[point] = ok ? place_of(*stored) : std::nullopt;
}

// A stored point may have been asked for in other words, or from a file that has moved since, or
// been read less well. What this sweep knows of it holds now, and so does its number of
// repetitions.
void Sweep::adopt(std::size_t point) {
  const PlannedPoint& planned = planned_.points[point];
  std::optional<Record> stored = store_.standing(planned.identity);
  const auto words_of = [](const Point& asked) {
    return std::tie(asked.model, asked.shapes, asked.dims, asked.inputs, asked.choices);
  };
  const auto planned_for = [&](const Record& record) {
    const int before = record.sweep.value().planned_visits;
    return schedule_.allows_revisits() ? before
                                       : std::min(before, schedule_.planned_visits(record, before));
  };
  const auto facts_of = [](const auto& of) {
    return std::tie(of.model.path, of.model.parameters, of.model.macs, of.batch, of.guesses);
  };
  if (stored && (facts_of(*stored) != facts_of(planned) ||
                 words_of(stored->requested) != words_of(planned.point) ||
                 stored->sweep.value().planned_visits != planned_for(*stored))) {
    stored = store_.update_point(
        planned.identity, [&](std::optional<Record> record, Evidence& /*unchanged*/) {
          record.value().requested = planned.point;
          record->model.path = planned.model.path;
          record->model.parameters = planned.model.parameters;
          record->model.macs = planned.model.macs;
          record->guesses = planned.guesses;
          record->batch = planned.batch;
          if (const auto& latency = record->latency_ms)
            record->throughput_per_s = throughput_of(*record, latency->median, latency->mean);
          record->sweep->planned_visits = planned_for(*record);
          return std::move(*record);
        });
  }
  review(point, stored);
}

// The points are taken from the back. Those that a queue takes go first, so that its devices work
// meanwhile.
void Sweep::visit_each(std::vector<std::size_t> points) {
  std::stable_partition(points.begin(), points.end(),
                        [&](auto point) { return !executor_of(point).has_queue(); });
  const auto has_room = [&] {
    std::int64_t bytes = 0;
    for (const auto& [ticket, of_job] : queued_bytes_) bytes += of_job;
    return queued_bytes_.size() < most_queued_jobs && bytes < most_queued_bytes;
  };
  while (!points.empty() || !queued_bytes_.empty()) {
    const Duration end = system_clock().now() + between_collections;
    while (!points.empty() && has_room() && system_clock().now() < end) {
      const std::vector<std::size_t> job = take_next_job(points);
      if (!job.empty()) executor_of(job[0]).has_queue() ? enqueue(job[0]) : visit_now(job);
    }
    if (queued_bytes_.empty()) continue;
    system_clock().sleep_until(end);
    for (const DeviceGroup& group : planned_.groups) group.executor->collect();
  }
}

// Takes the last point, and unless it is for a queue, some before it of the same device group.
std::vector<std::size_t> Sweep::take_next_job(std::vector<std::size_t>& points) {
  const std::size_t group = planned_.points[points.back()].group;
  const std::size_t most = executor_of(points.back()).has_queue() ? 1 : most_points_per_job;
  std::vector<std::size_t> job;
  std::int64_t bytes = 0;
  for (auto at = std::ssize(points) - 1;
       at >= 0 && job.size() < most && bytes <= most_bytes_per_job; --at) {
    const std::size_t point = points[at];
    if (planned_.points[point].group != group) continue;
    points.erase(points.begin() + at);
    // Another process may have visited the point.
    review(point, store_.standing(planned_.points[point].identity));
    if (standings_[point].owed == 0) continue;
    job.push_back(point);
    bytes += planned_.points[point].bytes;
  }
  return job;
}

// What goes wrong is the subject's `error`.
Subject Sweep::prepare(std::size_t point) const {
  const PlannedPoint& planned = planned_.points[point];
  try {
    Subject subject = preparer_.prepare(planned.point, planned_.groups[planned.group].platform);
    subject.done_passes = standings_[point].done_passes;
    // A point whose outputs have been checked need not bring its reference along.
    if (!subject.done_passes.empty()) subject.reference.reset();
    return subject;
  } catch (const std::exception& error) {
    return {.point = planned.point,
            .model = preparer_.source(planned.point).identity,
            .loadable = {.precision = planned.precision},
            .batch = planned.batch,
            .error = one_line(error.what())};
  }
}

std::optional<Subject> Sweep::reference_for(std::size_t point) {
  const PlannedPoint& planned = planned_.points[point];
  const std::optional<Point> network = reference_network_for(planned.point);
  if (!schedule_.is_screening() || !network) return std::nullopt;
  if (!reference_) {
    reference_ = preparer_.prepare(*network, planned_.groups[planned.group].platform);
    const auto build = executor_of(point).installation(reference_->point, method_).runtime;
    reference_name_ =
        fmt::format("{} on {} {}", network->model, network->runtime, build ? build->version : "");
  }
  return reference_;
}

Job Sweep::job_for(const std::vector<std::size_t>& points) {
  Job job{std::vector<Subject>(points.size()), method_, request_.sysfs,
          VisitPlan{.visit_length = schedule_.visit_length(),
                    .samples_per_visit = schedule_.samples_per_visit(),
                    .reuse_workers = schedule_.reuses_workers(),
                    .keeps_workers = request_.schedule.one_by_one}};
  job.visits->reference = reference_for(points[0]);
  const auto is_light = [&](std::size_t point) {
    return Preparer::is_light(planned_.points[point].point);
  };
  for_each_index(points.size(), std::ranges::all_of(points, is_light),
                 [&](std::size_t i) { job.subjects[i] = prepare(points[i]); });
  return job;
}

// Makes one visit to each point, and stores it as it ends.
void Sweep::visit_now(const std::vector<std::size_t>& points) {
  Job job = job_for(points);
  const Platform& platform = planned_.groups[planned_.points[points[0]].group].platform;
  std::vector<Finisher> finishers;
  for (Subject& subject : job.subjects)
    finishers.push_back(prepare_for_passes({&subject, 1}, platform, {method_, preparer_}));
  run_to_end(executor_of(points[0]), job, {[&](std::size_t subject, Evidence visit) {
               finishers.at(subject)({&visit, 1});
               store_visits(points[subject], std::move(visit));
             }});
}

// A queued job has all the visits that its point lacks, so that one device makes them, and they are
// stored together or not at all. The same command on the same store makes the same tickets.
void Sweep::enqueue(std::size_t point) {
  const PlannedPoint& planned = planned_.points[point];
  const Platform& platform = planned_.groups[planned.group].platform;
  const Standing& standing = standings_[point];
  const std::string ticket = digest_of({json_to_bytes(Json::array(
      {read_text("/proc/sys/kernel/hostname"), weakly_canonical(absolute(store_.path())),
       planned.identity, standing.stage, standing.owed, method_, schedule_.allows_revisits()}))});
  const auto make = [&] {
    Job job = job_for({point});
    job.visits->reuse_workers = false;
    job.visits->keeps_workers = true;
    job.visits->most_visits = standing.owed;
    job.visits->fewest_visits =
        schedule_.allows_revisits() ? std::min(standing.owed, stats::fewest_rounds) : standing.owed;
    prepare_for_passes(job.subjects, platform, {method_, preparer_});
    return job;
  };
  const auto visits = std::make_shared<Evidence>();
  const auto on_evidence = [=, this, &platform](std::size_t /*subject*/, Evidence visit) {
    // An earlier client may have submitted the job, so the host's steps are prepared again.
    if (needs_host(visit)) {
      Subject subject = prepare(point);
      prepare_for_passes({&subject, 1}, platform, {method_, preparer_})({&visit, 1});
    }
    visits->append(std::move(visit));
  };
  const auto on_end = [=, this, &planned, &platform, stage = standing.stage](const Ending& ending) {
    queued_bytes_.erase(ticket);
    if (ending.error)
      visits->append(
          failed_visit(preparer_.check(planned.point, platform), method_, platform, *ending.error));
    // The visits of a job that has vanished are still owed, and so are submitted again.
    if (!visits->visits.empty()) store_visits(point, std::move(*visits), stage);
  };
  queued_bytes_[ticket] = executor_of(point).submit(ticket, make, {{on_evidence}, on_end});
}

void Sweep::store_visits(std::size_t point, Evidence visits,
                         const std::optional<std::string>& only_at_stage) {
  const PlannedPoint& planned = planned_.points[point];
  // A changed file would put another model's figures under this one's identity.
  preparer_.require_unchanged(planned.point);
  progress_.visits_made += std::ssize(visits.visits);
  const Record saved =
      store_.update_point(planned.identity, [&](std::optional<Record> record, Evidence& evidence) {
        // Another process may have stored these visits, or others in their stead.
        if (only_at_stage && stage_of(record) != only_at_stage) return std::move(record.value());
        const SweepState before = record ? record->sweep.value() : SweepState{};
        evidence.append(std::move(visits));
        record = summarise(evidence);
        place(*record, point, before);
        SweepState& sweep = *record->sweep;
        sweep.revisited |= standings_[point].is_in_doubt;
        if (only_at_stage && schedule_.allows_revisits() && record->status == Status::ok)
          sweep.planned_visits = static_cast<int>(sweep.visits.size());
        return std::move(*record);
      });
  standings_[point].visited = true;
  standings_[point].is_in_doubt = false;
  review(point, saved);
  on_progress_(progress_);
}

// Gives a record its place in the sweep: its key, tags, scale and number of visits.
void Sweep::place(Record& record, std::size_t point, const SweepState& before) const {
  record.tags = request_.tags;
  SweepState& sweep = record.sweep.value();
  sweep.point = planned_.points[point].identity;
  if (sweep.ratio) sweep.reference = "the probes";
  if (record.speed && has_reference(record.rounds)) {
    // Another release of its runtime has another speed, and so a history and a scale of its own.
    sweep.reference = reference_name_.empty() ? before.reference : reference_name_;
    record.speed->machine = digest_of({record.speed->machine, sweep.reference.value_or("")});
  }
  if (record.speed) sweep.reference_identity = scale_key(record);
  sweep.planned_visits = schedule_.planned_visits(record, before.planned_visits);
  sweep.revisited = before.revisited;
}

std::vector<Record> Sweep::records(Store::Samples samples) const {
  std::vector<Record> records;
  records.reserve(standings_.size());
  for (std::size_t point = 0; point < standings_.size(); ++point) {
    std::optional<Record> record = store_.point(planned_.points[point].identity, samples);
    if (!record) continue;
    record->reused = !standings_[point].visited;
    records.push_back(std::move(*record));
  }
  return records;
}

}  // namespace infermeter
