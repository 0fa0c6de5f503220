#include <algorithm>

#include "analysis/recipe.hpp"
#include "base/lists.hpp"
#include "engine/engine.hpp"
#include "passes/spec.hpp"
#include "passes/summary.hpp"
#include "plan/candidates.hpp"
#include "store/waiting_records.hpp"

// The engine's part for `choose`: each of the search's trials is a job.
namespace infermeter {
namespace {

constexpr Duration glance_length = std::chrono::milliseconds(150);
constexpr int calls_of_a_glance = 3;
constexpr std::size_t most_candidates = 1000;

// Only the record that qualifies needs a rate, which takes long to serve.
Point without_rate(Point point) {
  point.choices.erase("rate");
  return point;
}

Record unchecked(const Evidence& evidence) {
  Record record = summarise(evidence);
  if (!record.error) record.missing["output_check"] = "it was out before its outputs were checked";
  return record;
}

}  // namespace

class Engine::Trials final : public Trier {
 public:
  Trials(Engine& engine, const Goal& goal, Duration budget, Candidates& candidates)
      : engine_(engine), asked_(engine.request_.method), budget_(budget), candidates_(candidates) {
    timing_.limits.clear();
    timing_.is_gated = timing_.is_quick = timing_.stops_when_gates_clear = false;
    timing_.min_samples = 0;
    timing_.pace.reset();
    std::erase_if(timing_.passes,
                  [&](const auto& option) { return option.first != goal.figure().pass; });
  }

  Record glance_at(const Point& point) override {
    Method method = timing_;
    method.budget = glance_length;
    Evidence evidence = gather({{without_rate(point)},
                                {},
                                method,
                                Job::Scope::timing,
                                VisitPlan{glance_length, calls_of_a_glance}},
                               "a first look")[0];
    evidence.is_of_sweep = false;
    Record record = unchecked(evidence);
    if (record.latency_ms) call_ms_[json_to_bytes(point)] = record.latency_ms->median;
    return record;
  }

  std::vector<Record> heat(const std::vector<Point>& points, Duration for_each) override {
    Method method = timing_;
    method.budget = for_each;
    return transformed(gather({transformed(points, without_rate), {}, method, Job::Scope::timing},
                              fmt::format("a heat of {}", points.size())),
                       unchecked);
  }

  // A point's outputs are held to the first model's if similarity is required, and otherwise to its
  // own model's if it has another precision.
  Record check(const Point& point) override {
    const bool is_required =
        std::ranges::any_of(engine_.request_.gates.limits,
                            [](const Gate& gate) { return gate.figure().column == "cosine"; });
    const std::optional<Point> plain =
        is_required || point.precision
            ? candidates_.plain_form(is_required ? engine_.points()[0].model : point.model, point)
            : std::nullopt;
    std::vector points{point};
    if (plain) points.insert(points.begin(), *plain);
    const auto found = gather({points, {}, asked_, Job::Scope::checks}, "checking outputs");
    Record record = summarise(checks_[json_to_bytes(point)] = found.back());
    if (!record.similarity && summarise(found.front()).precision != record.precision)
      record.missing.try_emplace("similarity", "the outputs cannot be compared");
    if (record.error) keep(record);
    return record;
  }

  // A tail that would take longer to bound than is left stays undecided.
  Record qualify(const Point& point, Duration time_left) override {
    Method method = asked_;
    method.budget = std::clamp<Duration>(time_left / 10, glance_length, Method{}.budget);
    const std::string key = json_to_bytes(point);
    method.min_samples = std::min(method.min_samples,
                                  static_cast<std::int64_t>(to_ms(time_left) / call_ms_.at(key)));
    Evidence evidence = gather({{point}, {}, method, Job::Scope::timing}, "the leader")[0];
    Visit& visit = evidence.visits.at(0);
    const Visit& checked = checks_.at(key).visits.at(0);
    visit.observations.insert(checked.observations.begin(), checked.observations.end());
    visit.warnings.insert(visit.warnings.end(), checked.warnings.begin(), checked.warnings.end());
    Record record = summarise(evidence);
    keep(record);
    return record;
  }

  std::vector<Point> neighbours_of(const Point& point) override {
    return candidates_.neighbours_of(point);
  }

 private:
  std::vector<Evidence> gather(const Batch& batch, const std::string& step) {
    const auto show = [&](const Progress& /*within*/) {
      const Point& point = batch.points.back();
      engine_.listener_.on_progress(to_ms(system_clock().now() - start_) / to_ms(budget_),
                                    fmt::format("{}: {} on {}", step, point.model, point.runtime));
    };
    show({});
    return engine_.gather(batch, show);
  }

  // Only a point whose outputs were checked goes into the store.
  void keep(Record& record) const {
    const Request& request = engine_.request_;
    record.tags = request.tags;
    std::vector records{std::move(record)};
    apply_stored_history(records, request.store_path());
    save_records(request.store_path(), records);
    record = std::move(records[0]);
  }

  Engine& engine_;
  const Method& asked_;
  Method timing_ = asked_;
  Duration budget_;
  Duration start_ = system_clock().now();
  Candidates& candidates_;
  std::map<std::string, double> call_ms_;  // The key of these two is the point.
  std::map<std::string, Evidence> checks_;
};

Choice Engine::choose(const Goal& goal, Duration budget) {
  const Duration start = system_clock().now();
  const Point& usual = points().at(0);
  if (std::ranges::count(points(), usual.target, &Point::target) != std::ssize(points()))
    throw BadInput("choose searches one machine, so --on takes one value");
  if (points().size() > most_candidates)
    throw BadInput("choose takes at most {} points, not {}: `sweep` is for more", most_candidates,
                   points().size());
  const Machine& machine = machine_of(usual);
  if (machine.error) throw Failure("{}", *machine.error);
  for (const Point& point : points()) preparer_.check(point, machine.platform);
  require_usable_store(request_.store_path());

  Candidates candidates(expand_models(request_.models), request_.axes, goal.gains_by_batching(),
                        machine.platform, preparer_);
  const std::vector<Point> first = candidates.first_points(
      resources_.connections.executor_for(usual.target, request_.access)->runtimes());
  const Duration left = budget - (system_clock().now() - start);
  Trials trials(*this, goal, left, candidates);
  Choice choice = search(first, goal, request_.gates, left, trials, system_clock());
  if (choice.chosen)
    choice.recipe =
        recipe_for(choice.records[*choice.chosen].requested, machine.platform, preparer_);
  return choice;
}

}  // namespace infermeter
