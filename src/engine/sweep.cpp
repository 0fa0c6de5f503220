#include "engine/sweep.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/system/cores.hpp"
#include "base/text.hpp"
#include "passes/pooling.hpp"
#include "passes/profile/host/in_place.hpp"

namespace infermeter {
namespace {

// A tour's models are all prepared before it starts, and its workers end with it.
constexpr std::size_t most_stops_per_tour = 40;
constexpr std::int64_t most_bytes_per_tour = 100'000'000;

constexpr double smallest_disturbance = 0.02;
constexpr double revisited_share = 0.2;

}  // namespace

Sweep::Sweep(const PlannedSweep& planned_sweep, const Schedule& pace, SweepSettings settings,
             Preparer& preparer, Store& store)
    : planned_(planned_sweep),
      pace_(pace),
      settings_(std::move(settings)),
      preparer_(preparer),
      store_(store),
      order_(settings_.order_seed),
      standings_(planned_sweep.stops.size()) {
  settings_.method.budget = pace.budget();
}

void Sweep::run(const std::function<void(const SweepProgress&)>& on_progress) {
  on_progress_ = on_progress;
  for (std::size_t stop = 0; stop < standings_.size(); ++stop) adopt(stop);
  while (progress_.visits_left > 0) {
    on_progress_(progress_);
    std::vector<std::size_t> pass;
    for (std::size_t stop = 0; stop < standings_.size(); ++stop) {
      if (standings_[stop].owed > 0) pass.push_back(stop);
    }
    std::shuffle(pass.begin(), pass.end(), order_);
    const auto queued = std::stable_partition(pass.begin(), pass.end(), [&](std::size_t stop) {
      return planned_.groups[planned_.stops[stop].group].executor->queue() == nullptr;
    });
    spread({queued, pass.end()});
    pass.erase(queued, pass.end());
    while (!pass.empty()) visit_all(take_next_tour(pass));
  }
}

void Sweep::review(std::size_t stop, const Record* stored) {
  Standing& standing = standings_[stop];
  const bool ok = stored != nullptr && stored->status == Status::ok;
  const int owed = standing.visited && !ok ? 0 : pace_.visits_owed(stored, standing.visited);
  progress_.visits_left += owed - std::exchange(standing.owed, owed);
  standing.checked = ok;
  standing.lacks_layers = !ok || stored->failed_passes.contains("layers");
}

// A stored point may have been asked for in other words, or from a file that has moved since, or
// been read less well. What this sweep knows of it holds now, and so does its number of
// repetitions.
void Sweep::adopt(std::size_t stop) {
  const PlannedPoint& planned = planned_.stops[stop];
  std::optional<Record> stored = store_.standing(planned.identity);
  const auto words_of = [](const Point& point) {
    return std::tie(point.model, point.shapes, point.dims, point.inputs);
  };
  const auto planned_for = [&](const Record& record) {
    const int before = record.sweep.value().planned_visits;
    return pace_.allows_revisits() ? before
                                   : std::min(before, pace_.planned_visits(record, before));
  };
  const auto facts_of = [](const auto& point) {
    return std::tie(point.model.path, point.model.parameters, point.model.macs, point.batch,
                    point.guesses);
  };
  if (stored && (facts_of(*stored) != facts_of(planned) ||
                 words_of(stored->requested) != words_of(planned.point) ||
                 stored->sweep.value().planned_visits != planned_for(*stored))) {
    stored = store_.update_point(planned.identity, [&](std::optional<Record> record) {
      record.value().requested = planned.point;
      record->model.path = planned.model.path;
      record->model.parameters = planned.model.parameters;
      record->model.macs = planned.model.macs;
      record->guesses = planned.guesses;
      record->batch = planned.batch;
      if (const auto& latency = record->latency_ms)
        record->throughput_per_s = static_cast<double>(planned.batch) * 1e3 / latency->median;
      record->sweep->planned_visits = planned_for(*record);
      return std::move(*record);
    });
  }
  review(stop, stored ? &*stored : nullptr);
}

void Sweep::refresh(std::size_t stop) {
  const auto stored = store_.standing(planned_.stops[stop].identity);
  review(stop, stored ? &*stored : nullptr);
}

// The last stop of the pass, and some before it that share its group.
std::vector<std::size_t> Sweep::take_next_tour(std::vector<std::size_t>& pass) {
  const std::size_t group = planned_.stops[pass.back()].group;
  std::vector<std::size_t> tour;
  std::int64_t bytes = 0;
  for (auto at = std::ssize(pass) - 1; at >= 0; --at) {
    const std::size_t stop = pass[at];
    if (planned_.stops[stop].group != group) continue;
    pass.erase(pass.begin() + at);
    // Another process may have visited it.
    refresh(stop);
    if (standings_[stop].owed == 0) continue;
    tour.push_back(stop);
    bytes += planned_.stops[stop].bytes;
    if (tour.size() == most_stops_per_tour || bytes > most_bytes_per_tour) break;
  }
  return tour;
}

// What goes wrong is the subject's `error`.
Subject Sweep::prepare(std::size_t stop) const {
  const PlannedPoint& planned = planned_.stops[stop];
  try {
    Subject subject = preparer_.prepare(planned.point, planned_.groups[planned.group].platform);
    if (standings_[stop].checked) subject.reference.reset();
    return subject;
  } catch (const std::exception& error) {
    return {.point = planned.point,
            .model = preparer_.source(planned.point).identity,
            .loadable = {.precision = planned.precision},
            .batch = planned.batch,
            .error = one_line(error.what())};
  }
}

Job Sweep::job_for(std::size_t group) {
  Job job{{},
          settings_.method,
          settings_.sysfs,
          VisitPlan{.visit_length = pace_.visit_length(),
                    .samples_per_visit = pace_.samples_per_visit(),
                    .reuse_workers = pace_.reuses_workers(),
                    .keeps_workers = settings_.keeps_workers}};
  const DeviceGroup& planned = planned_.groups[group];
  if (!planned.reference) return job;
  if (!references_.contains(group))
    references_[group] = planned.prepared_reference
                             ? *planned.prepared_reference
                             : preparer_.prepare(*planned.reference, planned.platform);
  job.visits->reference = references_[group];
  return job;
}

void Sweep::visit_all(const std::vector<std::size_t>& stops) {
  if (stops.empty()) return;
  const DeviceGroup& group = planned_.groups[planned_.stops[stops.front()].group];
  Job job = job_for(planned_.stops[stops.front()].group);
  job.subjects.resize(stops.size());
  const auto is_light = [&](std::size_t stop) {
    return Preparer::is_light(planned_.stops[stop].point);
  };
  for_each_index(stops.size(), std::ranges::all_of(stops, is_light),
                 [&](std::size_t i) { job.subjects[i] = prepare(stops[i]); });
  // A point's first visit that can has the pass for its layers.
  std::map<std::size_t, InPlace> layers;
  for (std::size_t i = 0; i < stops.size() && settings_.method.layers; ++i) {
    if (standings_[stops[i]].lacks_layers && !job.subjects[i].error)
      layers.try_emplace(i, job.subjects[i], preparer_, group.platform);
  }
  const auto on_visit = [&](std::size_t subject, Record visit) {
    // Saving it would file another model's figures under this one's identity.
    preparer_.require_unchanged(planned_.stops[stops.at(subject)].point);
    if (layers.contains(subject)) layers.at(subject).finish(visit);
    commit(stops.at(subject), std::move(visit));
  };
  group.executor->submit_visits(std::move(job), on_visit).get();
}

Record Sweep::with_stored(std::size_t stop, std::optional<Record> earlier, Record visit) const {
  const PlannedPoint& planned = planned_.stops[stop];
  const DeviceGroup& group = planned_.groups[planned.group];
  const int planned_before = earlier ? earlier->sweep.value().planned_visits : 0;
  const std::string scale = earlier ? earlier->sweep->reference_identity : "";
  const bool revisited = earlier && earlier->sweep->revisited;
  Record record = with_visit(std::move(earlier), std::move(visit));
  record.tags = settings_.tags;
  SweepState& sweep = record.sweep.value();
  sweep.point = planned.identity;
  // A point's reference times are all on the scale that its first visit had.
  sweep.reference_identity = scale.empty() ? group.reference_identity : scale;
  if (group.reference) sweep.reference = group.reference->model + " on " + group.reference->runtime;
  sweep.planned_visits = pace_.planned_visits(record, planned_before);
  sweep.revisited = revisited;
  return record;
}

void Sweep::commit(std::size_t stop, Record visit) {
  const Record saved =
      store_.update_point(planned_.stops[stop].identity, [&](std::optional<Record> earlier) {
        Record record = with_stored(stop, std::move(earlier), std::move(visit));
        SweepState& sweep = record.sweep.value();
        if (!sweep.revisited && sweep.planned_visits == std::ssize(sweep.visits) &&
            deserves_revisit(record)) {
          sweep.revisited = true;
          ++sweep.planned_visits;
        }
        return record;
      });
  note_visits(stop, saved, 1);
}

void Sweep::note_visits(std::size_t stop, const Record& saved, std::size_t visits) {
  standings_[stop].visited = true;
  review(stop, &saved);
  progress_.visits_made += static_cast<std::int64_t>(visits);
  on_progress_(progress_);
}

// The bar rises with the disturbances seen so far, which bounds the cost on a restless machine.
bool Sweep::deserves_revisit(const Record& record) {
  if (!pace_.allows_revisits() || record.status != Status::ok || record.converged) return false;
  const double disturbance = disturbance_of(record);
  const auto place =
      disturbances_.insert(std::ranges::lower_bound(disturbances_, disturbance), disturbance);
  return disturbance > smallest_disturbance &&
         static_cast<double>(disturbances_.end() - place - 1) <
             revisited_share * static_cast<double>(disturbances_.size());
}

std::vector<Record> Sweep::records(Store::Samples samples) const {
  std::vector<Record> records;
  records.reserve(standings_.size());
  for (std::size_t stop = 0; stop < standings_.size(); ++stop) {
    std::optional<Record> record = store_.point(planned_.stops[stop].identity, samples);
    if (!record) continue;
    record->reused = !standings_[stop].visited;
    records.push_back(std::move(*record));
  }
  return records;
}

}  // namespace infermeter
