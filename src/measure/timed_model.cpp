#include "measure/timed_model.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "stats/descriptive.hpp"
#include "stats/stopping.hpp"
#include "stats/trend.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;

constexpr Duration first_warm_up_block = 8ms;
constexpr Duration shortest_warm_up = 24ms;
constexpr Duration usual_launch = 500ms;
constexpr Duration longest_block = 500ms;
// These bound a record's size for models that run a million times a second.
constexpr int samples_per_long_block = 1000;
constexpr int samples_per_turn = 100;
// So many calls of a data set have about the median size of the whole.
constexpr int calls_for_a_spread = 21;
// A generation is many calls of the runtime. A long one warms the model up by itself, and hardly
// shows the cold caches after another model's turn.
constexpr Duration long_generation = 250ms;

// A disturbance only adds time, so the fastest tenth is the least disturbed. A stretch that waited
// for its core came back to colder caches, and counts only if all did.
CalmTimes calm_times_of(std::vector<Stretch> stretches) {
  const auto calm_ms = [&](auto time) {
    return std::max(stats::quantile(to_ms(transformed(stretches, time)), 0.1), to_ms(1ns));
  };
  CalmTimes calm{0, calm_ms(&Stretch::clock), calm_ms(&Stretch::compute),
                 calm_ms(&Stretch::memory)};
  if (!std::ranges::all_of(stretches, &Stretch::waited))
    std::erase_if(stretches, std::mem_fn(&Stretch::waited));
  calm.call = calm_ms(&Stretch::call);
  return calm;
}

TokenLevels token_levels_of(const std::vector<TokenTimes>& generations,
                            const GenerationPlan& plan) {
  const auto level = [&](auto time) { return level_ms(transformed(generations, time)); };
  TokenLevels levels{plan.prompt_tokens, level(&TokenTimes::first)};
  if (plan.generated_tokens == 1) return levels;
  const auto steps = static_cast<double>(plan.generated_tokens - 1);
  levels.tpot_ms = level(&TokenTimes::later) / steps;
  levels.overhead_ms = level(&TokenTimes::outside_runtime) / steps;
  for (std::size_t i = 0; i < generations.at(0).by_depth.size(); ++i)
    levels.by_depth_ms.push_back(
        level([&](const TokenTimes& each) { return each.by_depth.at(i); }));
  return levels;
}

}  // namespace

TimedModel::TimedModel(const Subject& subject, const Method& method, int threads, bool takes_turns,
                       Clock& clock)
    : subject_(subject),
      method_(method),
      takes_turns_(takes_turns),
      clock_(clock),
      longest_warm_up_(method.budget / stats::fewest_rounds),
      loading_(subject, method, threads) {}

template <typename Step>
void TimedModel::attempt(Step step) {
  if (failed()) return;
  try {
    if (worker_ && takes_turns_) worker_->resume();
    step();
    if (worker_ && takes_turns_) worker_->suspend();
  } catch (const Failure& failure) {
    seen_.error = one_line(failure.what());
    worker_.reset();
  }
}

void TimedModel::launch(const Launcher& launcher, std::optional<int> core) {
  attempt([&] { load_and_warm_up(open_worker(launcher, subject_.point, method_), core); });
}

void TimedModel::take_over(OpenWorker suspended, std::optional<int> core) {
  attempt([&] {
    suspended.process->resume();
    load_and_warm_up(std::move(suspended), core);
  });
}

void TimedModel::load_and_warm_up(OpenWorker open, std::optional<int> core) {
  worker_ = std::move(open.process);
  seen_.runtime = open.runtime;
  if (core) worker_->confine_to({*core});
  seen_.launches.push_back({.load = loading_.load(*worker_)});
  warm_up();
}

void TimedModel::fit_warm_up_to(Duration launch_length) {
  warm_up_scale_ = std::min(to_ms(launch_length) / to_ms(usual_launch), 1.0);
  longest_warm_up_ = launch_length / 2;
}

std::optional<int> TimedModel::stay_on_core() {
  const std::optional<int> core = last_core();
  if (core) move_to(*core);
  return core;
}

void TimedModel::move_within(const std::vector<int>& cores) {
  if (worker_) worker_->confine_to(cores);
}

void TimedModel::warm_up() {
  Launch& launch = seen_.launches.back();
  // A model that has run once is not failing because of its inputs.
  launch.first_run =
      note_level(typical_call_ == 0ns ? loading_.run_first(*worker_) : worker_->time_block({}))
          .wall_time;
  launch.warm_up = launch.first_run;
  launch.settled = has_long_generations();
  std::vector<double> levels{to_ms(typical_call_)};
  const auto scaled = [&](Duration usual) {
    return from_seconds(to_seconds(usual) * warm_up_scale_);
  };
  for (Duration length = scaled(first_warm_up_block); !launch.settled; length *= 2) {
    if (levels.size() > 3 && launch.warm_up + length > longest_warm_up_) break;
    const Block block =
        note_level(worker_->time_block({.duration = length, .max_samples = samples_per_turn}));
    length = std::max(length, block.wall_time / 2);
    launch.warm_up += block.wall_time;
    levels.push_back(to_ms(typical_call_));
    launch.settled = launch.warm_up >= scaled(shortest_warm_up) && stats::has_settled(levels);
  }
}

bool TimedModel::has_long_generations() const {
  return subject_.generation && typical_call_ >= long_generation;
}

Block TimedModel::note_level(Block block) {
  typical_call_ = from_seconds(level_ms(block.samples) / 1e3);
  return block;
}

void TimedModel::begin_round(Duration since_start) {
  block_levels_.clear();
  round_calls_ = {};
  stretches_.clear();
  generations_.clear();
  if (!failed()) seen_.rounds.push_back({.start_s = to_seconds(since_start)});
}

void TimedModel::time_block(Duration duration, int min_calls) {
  attempt([&] {
    // The calmest of calls that differ would be the cheapest, so those get no probes.
    // After another model's turn, the first call refills the caches.
    const Block block = note_level(worker_->time_block(
        {.duration = std::clamp(duration, 0ns, longest_block),
         .min_calls = min_calls,
         .discarded_calls = takes_turns_ && !has_long_generations() ? 1 : 0,
         .max_samples = std::max(takes_turns_ ? samples_per_turn : samples_per_long_block,
                                 static_cast<int>(samples_owed())),
         .probes = subject_.point.device == "cpu" && !subject_.costs_vary(),
         .first_of_data = next_of_data_}));
    next_of_data_ += block.calls;
    generations_.insert(generations_.end(), block.generations.begin(), block.generations.end());
    stretches_.insert(stretches_.end(), block.stretches.begin(), block.stretches.end());
    std::vector<Duration>& samples = seen_.rounds.back().samples;
    samples.insert(samples.end(), block.samples.begin(), block.samples.end());
    // A wait for the core adds the same time to a long call and a short one, and would pull their
    // ratio towards 1.
    const bool has_waited = std::ranges::any_of(block.stretches, &Stretch::waited);
    block_levels_.push_back(
        level_ms(has_waited ? transformed(block.stretches, &Stretch::call) : block.samples));
    round_calls_.add(calls_of(block));
    seen_.samples += std::ssize(block.samples);
    seen_.calls += block.calls;
    seen_.wall_time += block.wall_time;
    seen_.cpu_time += block.cpu_time;
    seen_.time_preempted += block.time_preempted;
  });
}

std::int64_t TimedModel::samples_owed() const {
  if (failed()) return 0;
  // A quick measurement may have only three launches, which should still give a p90.
  const std::int64_t wanted = subject_.costs_vary() ? calls_for_a_spread : method_.is_quick ? 7 : 5;
  const std::int64_t for_a_median = std::clamp<std::int64_t>(500ms / typical_call_, 1, wanted);
  const std::int64_t share = (method_.min_samples + stats::fewest_rounds_to_converge - 1) /
                             stats::fewest_rounds_to_converge;
  return std::max<std::int64_t>(
      std::max(for_a_median, share) - std::ssize(seen_.rounds.back().samples), 0);
}

void TimedModel::end_round(const TimedModel* baseline) {
  if (failed()) return;
  Round& round = seen_.rounds.back();
  round.median_ms = level_ms(round.samples);
  round.min_ms = round_calls_.min_ms;
  round.max_ms = round_calls_.max_ms;
  round.mean_ms = round_calls_.mean_ms;
  round.calls = round_calls_.calls;
  if (!stretches_.empty()) round.calm_ms = calm_times_of(stretches_);
  if (subject_.generation) round.tokens = token_levels_of(generations_, *subject_.generation);
  if (baseline == nullptr || baseline->failed()) return;
  // Neighbouring blocks met the same machine, so its disturbances cancel in their ratio.
  std::vector<double> ratios = block_levels_;
  for (std::size_t i = 0; i < ratios.size(); ++i) ratios[i] /= baseline->block_levels_.at(i);
  seen_.ratios.push_back(std::exp(stats::median(stats::logarithms(ratios))));
}

void TimedModel::try_another_core(const std::vector<int>& cores, Duration duration) {
  attempt([&] {
    const auto here = std::ranges::find(cores, worker_->last_core().value_or(-1));
    if (here == cores.end() || cores.size() < 2 || stretches_.empty()) return;
    worker_->confine_to({cores[(here - cores.begin() + 1) % cores.size()]});
    const CalmTimes there = calm_times_of(
        worker_->time_block({.duration = duration, .discarded_calls = 2, .probes = true})
            .stretches);
    CalmTimes& calm = seen_.rounds.back().calm_ms.value();
    if (there.call >= calm.call) {
      // A worker moves only when it next runs.
      worker_->confine_to({*here});
      worker_->peak_memory();
    }
    worker_->confine_to(cores);
    calm.lower_to(there);
  });
}

Duration TimedModel::take_stock() {
  Duration transfer_pass{};
  attempt([&] {
    seen_.launches.back().peak_bytes = worker_->peak_memory();
    if (!seen_.tensors) {
      const Duration start = clock_.now();
      seen_.tensors = worker_->examine_tensors();
      transfer_pass = clock_.now() - start;
    }
  });
  return transfer_pass;
}

Duration TimedModel::retire() {
  const Duration transfer_pass = take_stock();
  worker_.reset();
  return transfer_pass;
}

}  // namespace infermeter
