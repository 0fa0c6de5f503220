#include <algorithm>
#include <array>

#include "base/lists.hpp"
#include "measure/spread.hpp"
#include "passes/spec.hpp"
#include "passes/wording.hpp"

// The pass that makes a language model's figures of the tokens' times in the latency pass's rounds.
namespace infermeter::generation_pass {
namespace {

constexpr const char* name = generation_section;
constexpr std::array<std::string_view, 4> timed_figures{"ttft", "tpot", "tokens_per_s",
                                                        "prefill_tokens_per_s"};
constexpr std::size_t fewest_depths_for_growth = 4;

std::vector<double> units_of(const Record& record, const std::vector<double>& by_round) {
  return units_of_evidence(record, record.latency_ms.value().launches, by_round);
}

std::optional<Bounded> bounded(const Record& record, std::string_view figure) {
  const std::vector<double> by_round = token_figure_by_round(record, figure);
  if (by_round.empty()) return std::nullopt;
  const auto [median, low, high] = interval_of_launches(units_of(record, by_round));
  return Bounded{median, low, high};
}

// The median of the slopes between all pairs is Theil and Sen's, which a stall hardly moves.
double slope_of(const std::vector<TokenAtDepth>& depths, const std::vector<double>& ms) {
  std::vector<double> slopes;
  for (std::size_t i = 0; i < depths.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j)
      slopes.push_back((ms.at(i) - ms.at(j)) / (depths[i].depth - depths[j].depth));
  }
  return stats::median(slopes);
}

void add_depths(Generation& generation, const Record& record) {
  const auto over_rounds = [&](auto read) {
    return units_of(record, transformed(record.rounds, [&](const Round& round) {
                      return read(round.tokens.value());
                    }));
  };
  for (const auto [first, count] : depth_ranges(generation.generated_tokens - 1)) {
    const std::size_t i = generation.by_depth.size();
    generation.by_depth.push_back(
        {static_cast<double>(generation.prompt_tokens + first) + static_cast<double>(count - 1) / 2,
         stats::median(
             over_rounds([&](const TokenLevels& each) { return each.by_depth_ms.at(i); }))});
  }
  generation.overhead_share = stats::median(
      over_rounds([](const TokenLevels& each) { return each.overhead_ms / each.tpot_ms.value(); }));
  if (generation.by_depth.size() < fewest_depths_for_growth) return;
  const auto [median, low, high] =
      stats::signed_median_interval(over_rounds([&](const TokenLevels& each) {
        return 1e3 * slope_of(generation.by_depth, each.by_depth_ms);
      }));
  generation.growth_ms_per_1000 = {median, low, high};
}

void summarise(const Json& observations, Record& record) {
  const Generated seen = observations.back();
  const double per_ms = 1e3 * static_cast<double>(record.batch);
  Generation generation{.prompt_tokens = record.rounds.at(0).tokens.value().prompt_tokens,
                        .generated_tokens = std::ssize(seen.token_ids),
                        .token_ids = seen.token_ids,
                        .ttft_ms = bounded(record, "ttft").value(),
                        .tpot_ms = bounded(record, "tpot"),
                        .cache_mb = static_cast<double>(seen.cache_bytes) / 1e6,
                        .logits_for_all_positions = seen.logits_for_all_positions};
  generation.prefill_tokens_per_s =
      per_ms * static_cast<double>(generation.prompt_tokens) / generation.ttft_ms.median;
  if (generation.tpot_ms) {
    generation.tokens_per_s = per_ms / generation.tpot_ms->median;
    add_depths(generation, record);
  } else {
    record.missing[name] = "a token after the first needs --generate 2 or more";
  }
  record.sections[name] = generation;
  if (!seen.logits_for_all_positions) return;
  warn(
      record.warnings, "all_logits",
      "The graph computes logits for every position of the prompt, where only the last is used. "
      "That adds to the first token's time and to memory, and skews a comparison with a model that "
      "does not. Export it with only the last position's, as the builder's prune_lm_head does.");
}

bool is_served(const Record& record) {
  return record.requested.rate() || record.requested.choice("concurrency");
}

// The bounds come from the rounds, so that a gate can be judged while sampling goes on.
void estimate(Estimates& all, const Record& record, const Record* /*baseline*/) {
  if (!record.latency_ms) return;
  const Speed speed = record.speed.value_or(Speed{});
  for (const std::string_view figure : timed_figures) {
    const std::optional<Bounded> own = bounded(record, figure);
    if (!own) continue;
    const bool is_rate = figure.ends_with("per_s");
    const double low = own->median * (is_rate ? 1 / speed.wander_high : speed.wander_low);
    const double high = own->median * (is_rate ? 1 / speed.wander_low : speed.wander_high);
    Estimate& estimate = all.emplace_back(Estimate{.launches = record.latency_ms->launches}.of(
        figure, own->median, std::min(own->ci_low.value(), low),
        std::max(own->ci_high.value(), high)));
    // Tokens are timed without load, and a queue may make them any amount later.
    if (!is_served(record)) continue;
    estimate.words = "its tokens were timed only without load, where ";
    is_rate ? estimate.low = 0 : estimate.high = HUGE_VAL;
  }
  const Generation generation = record.section<Generation>(name).value_or(Generation{});
  for (const auto& [figure, mj] : {std::pair{"prompt_energy", generation.mj_per_prompt},
                                   {"token_energy", generation.mj_per_token}}) {
    if (!mj) continue;
    all.push_back(Estimate{.launches = record.latency_ms->launches}.of(figure, mj->median,
                                                                       mj->ci_low, mj->ci_high));
  }
}

// The bounds leave out the unit if both have the figure's own.
std::string with_bounds(const std::optional<Bounded>& figure, Format format) {
  if (!figure) return "-";
  std::string middle = format(figure->median);
  if (!figure->ci_low || !figure->ci_high) return middle;
  Row bounds{format(*figure->ci_low), format(*figure->ci_high)};
  const auto has_its_unit = [&](const std::string& bound) {
    return split(bound, ' ').back() == split(middle, ' ').back();
  };
  if (std::ranges::all_of(bounds, has_its_unit))
    bounds =
        transformed(bounds, [](const std::string& bound) { return split(bound, ' ').front(); });
  return fmt::format("{} ({})", middle, join(bounds, " to "));
}

std::string ratio_to_baseline(const Record& record, const char* figure) {
  const Json ratios = record.section<Json>(ratios_section).value_or(Json::object());
  if (!ratios.contains(figure)) return "-";
  const Comparison versus = ratios[figure];
  return fmt::format("{:.2f} ({:.2f} to {:.2f}) {}", versus.ratio, versus.ci_low, versus.ci_high,
                     versus.verdict);
}

std::optional<Bounded> token_rate_of(const Generation& generation) {
  if (!generation.tpot_ms) return std::nullopt;
  const auto& [ms, low, high] = *generation.tpot_ms;
  const double rate = generation.tokens_per_s.value();
  return Bounded{rate, rate * ms / high.value(), rate * ms / low.value()};
}

std::string describe_growth(const Generation& generation) {
  const std::string depths =
      fmt::format("from a depth of {} to {}", generation.prompt_tokens,
                  generation.prompt_tokens + generation.generated_tokens - 2);
  const Bounded& growth = generation.growth_ms_per_1000.value();
  if (growth.ci_low <= 0) return "no clear growth " + depths;
  return fmt::format("{} more for each 1,000 tokens in the cache, {}",
                     with_bounds(growth, format_ms), depths);
}

void describe(std::vector<Row>& lines, const Record& record) {
  const std::optional<Generation> generation = record.section<Generation>(name);
  if (!generation) return;
  lines.push_back({"first token", fmt::format("{}, which is {} tokens/s of the prompt",
                                              with_bounds(generation->ttft_ms, format_ms),
                                              format_count(generation->prefill_tokens_per_s))});
  if (generation->tpot_ms) {
    lines.push_back({"tokens/s", fmt::format("{}, at {} for each later token",
                                             with_bounds(token_rate_of(*generation), format_count),
                                             format_ms(generation->tpot_ms->median))});
  }
  if (is_served(record)) lines.push_back({"", "both are without load"});
  if (generation->growth_ms_per_1000) lines.push_back({"", describe_growth(*generation)});
  lines.push_back({"cache", format_bytes(generation->cache_mb * 1e6)});
  if (!generation->mj_per_prompt) return;
  lines.push_back({"token energy", fmt::format("{} for the prompt, {} for each later token",
                                               with_bounds(generation->mj_per_prompt, format_mj),
                                               with_bounds(generation->mj_per_token, format_mj))});
}

PassRow tabulate(const Record& record) {
  const Generation generation = record.sections.at(name);
  PassRow row{is_served(record) ? "Generating without load, with 95% intervals"
                                : "Generating, with 95% intervals",
              {"first token", "tokens/s", "cache"},
              {with_bounds(generation.ttft_ms, format_ms),
               with_bounds(token_rate_of(generation), format_count),
               format_bytes(generation.cache_mb * 1e6)}};
  if (record.method.asks(energy_section)) {
    row.titles.insert(row.titles.end(), {"a prompt", "a token"});
    for (const auto& mj : {generation.mj_per_prompt, generation.mj_per_token})
      row.cells.push_back(with_bounds(mj, format_mj));
  }
  if (!record.speed.value().by_turns) return row;
  row.titles.insert(row.titles.end(), {"first token's ratio", "later token's ratio"});
  for (const char* figure : {"ttft", "tpot"})
    row.cells.push_back(ratio_to_baseline(record, figure));
  return row;
}

Json chart(const Record& record) {
  const std::optional<Generation> generation = record.section<Generation>(name);
  if (!generation || generation->by_depth.size() < 2) return nullptr;
  return {{"depths", transformed(generation->by_depth, &TokenAtDepth::depth)},
          {"ms", transformed(generation->by_depth, &TokenAtDepth::ms)}};
}

}  // namespace

PassSpec spec() {
  using enum Shown;
  using enum Unit;
  const auto at = [](const char* path) { return in_section(name, path); };
  return {.name = name,
          .works_over_rpc = true,
          .summarise = summarise,
          .section_types = {{name, through_type<Generation>}},
          .figures = {{"ttft_ms", at("/ttft_ms/median"), on_page, "ttft", ms, Basis::calls,
                       "first token"},
                      {"ttft_low_ms", at("/ttft_ms/ci_low"), on_page},
                      {"ttft_high_ms", at("/ttft_ms/ci_high"), on_page},
                      {"tpot_ms", at("/tpot_ms/median"), on_page, "tpot", ms, Basis::calls,
                       "later token"},
                      {"tpot_low_ms", at("/tpot_ms/ci_low"), on_page},
                      {"tpot_high_ms", at("/tpot_ms/ci_high"), on_page},
                      {"tokens_per_s", at("/tokens_per_s"), on_page, "tokens_per_s", per_second,
                       Basis::calls, "tokens/s"},
                      {"prefill_tokens_per_s", at("/prefill_tokens_per_s"), on_page,
                       "prefill_tokens_per_s", per_second, Basis::calls, "prompt's tokens/s"},
                      {"cache_mb", at("/cache_mb"), on_page, "cache", mb},
                      {"prompt_mj", at("/mj_per_prompt/median"), on_page, "prompt_energy", mj},
                      {"token_mj", at("/mj_per_token/median"), on_page, "token_energy", mj}},
          .estimate = estimate,
          .describe = describe,
          .tabulate = tabulate,
          .chart = chart};
}

}  // namespace infermeter::generation_pass
