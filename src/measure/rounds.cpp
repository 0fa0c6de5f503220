#include "measure/rounds.hpp"

#include "measure/open_gates.hpp"

namespace infermeter {
namespace {

bool are_enough(const Rounds& rounds, stats::Progress progress) {
  if (progress.rounds >= rounds.most) return true;
  if (!stats::should_stop(progress, rounds.budget)) return false;
  progress.is_answered = false;
  return stats::should_stop(progress, rounds.budget * most_budgets_for_gates) ||
         !rounds.has_open_gate(stats::should_stop(progress, rounds.budget));
}

}  // namespace

int run_rounds(const Rounds& rounds, Clock& clock, const ProgressListener& on_progress) {
  const Duration start = clock.now();
  stats::Progress progress;
  do {
    on_progress({progress.rounds, to_ms(progress.elapsed) / to_ms(rounds.budget), rounds.label});
    rounds.take(progress.rounds);
    progress = {.rounds = progress.rounds + 1, .elapsed = clock.now() - start};
    if (rounds.all_failed()) break;
    progress.next_round = progress.elapsed / progress.rounds;
    rounds.review(progress);
  } while (!are_enough(rounds, progress));
  return progress.rounds;
}

}  // namespace infermeter
