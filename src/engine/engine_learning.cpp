#include <algorithm>

#include "base/lists.hpp"
#include "base/system/output_file.hpp"
#include "base/timestamps.hpp"
#include "base/units.hpp"
#include "engine/engine.hpp"
#include "engine/reference_network.hpp"
#include "passes/summary.hpp"
#include "predict/boosting.hpp"
#include "predict/checkpoint.hpp"
#include "predict/sampler.hpp"
#include "predict/training.hpp"

// The engine's part for `predict --learn`: each few samples are a job of short visits.
namespace infermeter {
namespace {

constexpr Duration length_of_a_sample = std::chrono::milliseconds(24);
constexpr int calls_of_a_sample = 3;
constexpr Duration longest_job_of_samples = std::chrono::seconds(4);
// The rest of the budget is for the last fit.
constexpr double share_for_sampling = 0.93;
// A rough fit is made at each of these shares of the budget.
constexpr std::array rough_fits_at{0.2, 0.55};

}  // namespace

class Engine::Learning {
 public:
  Learning(Engine& engine, const std::filesystem::path& file, Duration budget)
      : engine_(engine),
        setting_(engine.points().at(0)),
        budget_(budget),
        checkpoint_(file),
        start_(system_clock().now() - checkpoint_.spent()),
        sampler_({setting_.batch, given_openness(), budget, setting_.seed},
                 checkpoint_.samples().size()) {
    method_.budget = length_of_a_sample;
    method_.is_quick = false;
    if (const std::optional<Point> network = reference_network_for(setting_))
      visits_.reference = engine.preparer_.prepare(*network, engine.machine_of(setting_).platform);
  }

  // Even a resumed learning that is out of time makes one job, which shows its settings.
  predict::Predictor run() {
    const std::vector<predict::Sample>& samples = checkpoint_.samples();
    if (!samples.empty())
      engine_.listener_.on_note(fmt::format("resuming after {} networks and {}", samples.size(),
                                            format_time_span(checkpoint_.spent())));
    std::size_t rough_fits = 0;
    do {
      show(fmt::format(
          "{} networks profiled{}", samples.size(),
          rough_ ? fmt::format(", error so far {}", format_percent(rough_->held_out.mean_error))
                 : ""));
      const auto due = static_cast<std::size_t>(
          std::ranges::count_if(rough_fits_at, [&](double at) { return share_spent() > at; }));
      if (due > rough_fits && samples.size() >= 2 * predict::fewest_samples) {
        rough_ = predict::train(samples, predict::Effort::rough);
        rough_fits = due;
      }
      sample_some();
    } while (share_spent() < share_for_sampling || samples.size() < predict::fewest_samples);
    if (failures_ > 0)
      engine_.listener_.on_note(
          fmt::format("{} networks were left out; the last: {}", failures_, last_failure_));
    show(fmt::format("fitting {} networks", samples.size()));
    predict::Predictor predictor = predict::train(samples, predict::Effort::full);
    predictor.settings = checkpoint_.settings();
    predictor.learned_at = utc_now();
    return predictor;
  }

  void finish() const { checkpoint_.remove(); }

 private:
  // A runtime that can keep sizes open is learned both ways, unless one was asked for.
  std::optional<bool> given_openness() const {
    if (!setting_.sizes() && sizing_of(setting_) == "open") return std::nullopt;
    return setting_.sizes() == "open";
  }

  double share_spent() const { return to_ms(system_clock().now() - start_) / to_ms(budget_); }
  void show(const std::string& text) const { engine_.listener_.on_progress(share_spent(), text); }

  Point point_of(const predict::Sample& sample) const {
    Point point = setting_;
    point.model = sample.model;
    point.batch = sample.batch;
    point.choices["sizes"] = sample.keeps_sizes_open ? "open" : "fixed";
    return point;
  }

  predict::Settings settings_in(const Record& record) const {
    predict::Settings settings = predict::settings_of(record);
    if (given_openness()) settings["sizes"] = sizing_of(setting_);
    if (setting_.batch) settings["batch"] = std::to_string(*setting_.batch);
    return settings;
  }

  void sample_some() {
    const Duration begun = system_clock().now();
    const bool lacks_samples = checkpoint_.samples().size() < predict::fewest_samples;
    const Duration left = from_seconds((share_for_sampling - share_spent()) * to_seconds(budget_));
    std::vector<predict::Sample> samples = sampler_.next(
        checkpoint_.samples(), rough_ ? &rough_->kernels.value() : nullptr,
        lacks_samples ? longest_job_of_samples : std::min(left, longest_job_of_samples));
    const auto points =
        transformed(samples, [&](const predict::Sample& sample) { return point_of(sample); });
    const std::vector<Evidence> found = engine_.gather(
        {points, {}, method_, Job::Scope::timing, visits_}, [](const Progress& /*unshown*/) {});

    std::vector<predict::Sample> timed;
    predict::Settings settings;
    for (std::size_t i = 0; i < samples.size(); ++i) try {
        const Record record = summarise(found[i]);
        predict::take_times(samples[i], record);
        settings = settings_in(record);
        timed.push_back(std::move(samples[i]));
        failures_in_a_row_ = 0;
      } catch (const Failure& failure) {
        ++failures_;
        ++failures_in_a_row_;
        last_failure_ = fmt::format("{}: {}", samples[i].model, failure.what());
      }
    if (!timed.empty()) checkpoint_.add(std::move(timed), settings, system_clock().now() - start_);
    if (failures_in_a_row_ >= networks::random::families)
      throw Failure("no network can be profiled; the last was {}", last_failure_);
    sampler_.note_time(system_clock().now() - begun);
  }

  Engine& engine_;
  const Point& setting_;
  Duration budget_;
  predict::Checkpoint checkpoint_;
  Duration start_;  // A resumed learning counts the time that it had before.
  predict::Sampler sampler_;
  Method method_ = engine_.request_.method;
  VisitPlan visits_{.visit_length = length_of_a_sample,
                    .samples_per_visit = calls_of_a_sample,
                    .reuse_workers = true,
                    .keeps_workers = true};
  std::optional<predict::Predictor> rough_;
  std::size_t failures_ = 0;
  std::size_t failures_in_a_row_ = 0;
  std::string last_failure_;
};

predict::Predictor Engine::learn(const std::filesystem::path& file, Duration budget) {
  if (points().size() != 1)
    throw BadInput("a predictor is for one setting, so each axis takes one value");
  require_output(file, FileKind::predictor);
  const Machine& machine = machine_of(points()[0]);
  if (machine.error) throw Failure("{}", *machine.error);
  preparer_.check(points()[0], machine.platform);
  predict::require_xgboost();
  Learning learning(*this, file, budget);
  predict::Predictor predictor = learning.run();
  predict::save_predictor(file, predictor);
  learning.finish();
  return predictor;
}

}  // namespace infermeter
