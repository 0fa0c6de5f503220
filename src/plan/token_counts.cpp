#include "plan/token_counts.hpp"

#include <algorithm>

#include "networks/networks.hpp"
#include "prepare/generation/convention.hpp"
#include "prepare/generation/generation.hpp"
#include "prepare/generation/prompt.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

constexpr std::int64_t usual_prompt = 128;
constexpr std::int64_t usual_generation = 32;

// A default shrinks to what the context leaves. It is the same for every point, or a longer prompt
// would seem no slower for having fewer tokens after it.
void add_defaults(const std::vector<Point*>& points, std::int64_t context) {
  const auto largest = [&](const char* axis) {
    std::optional<std::int64_t> count;
    for (const Point* point : points)
      count = std::max(count, parse_integer(point->choice(axis).value_or("")));
    return count;
  };
  const auto set_default = [&](const char* axis, std::int64_t usual, std::int64_t room) {
    for (Point* point : points)
      point->choices.try_emplace(axis, std::to_string(std::clamp<std::int64_t>(room, 1, usual)));
  };
  for (Point* point : points) {
    if (const auto given = shape_of_given_prompts(*point))
      point->choices.try_emplace("prompt", std::to_string(given->back()));
  }
  set_default("prompt", usual_prompt, context - largest("generate").value_or(context / 5));
  set_default("generate", usual_generation, context - largest("prompt").value_or(0));
}

void drop_runtimes_that_cannot_generate(Grid& grid) {
  const Grid all = std::exchange(grid, {.notes = grid.notes});
  for (std::size_t i = 0; i < all.points.size(); ++i) {
    const Point& point = all.points[i];
    if (!point.generates() || runtime_named(point.runtime).generates) {
      grid.points.push_back(point);
      grid.model_of.push_back(all.model_of[i]);
      continue;
    }
    const std::string note = fmt::format("{} cannot generate tokens", point.runtime);
    if (!has(grid.notes, note)) grid.notes.push_back(note);
  }
}

}  // namespace

void settle_token_counts(Grid& grid, Preparer& preparer) {
  // A built-in network takes a while to make, and takes no prompt.
  const auto file_of = [&](const Point& point) {
    const bool is_file = !is_pipeline(point) && networks::expand_name(point.model).empty();
    return is_file ? preparer.source(point).model : nullptr;
  };
  const auto must_generate = [&](const Point& point) {
    return point.generates() || (file_of(point) && file_of(point)->language_facts());
  };
  if (std::ranges::none_of(grid.points, must_generate)) return;
  std::vector<Point*> generating;
  std::int64_t context = INT64_MAX;
  for (Point& point : grid.points) {
    if (!point.generates() && !(file_of(point) && has_prompt_input(*file_of(point)))) continue;
    generating.push_back(&point);
    context =
        std::min(context, language_facts_of(preparer.source(point)).context.value_or(context));
  }
  add_defaults(generating, context);
  drop_runtimes_that_cannot_generate(grid);
}

}  // namespace infermeter
