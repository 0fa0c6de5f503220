#include "report/choice.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/figures.hpp"
#include "analysis/settings.hpp"
#include "passes/wording.hpp"
#include "report/terminal.hpp"

namespace infermeter {
namespace {

std::string setting_of(const Record& record) {
  return fmt::format("{} on {}", one_line(record.model.name), shared_settings({record}));
}

std::string gain_of(const Record& chosen, const Record& usual, const Goal& goal) {
  const auto versus = chosen.section<Comparison>(versus_default_section);
  if (!versus)
    return fmt::format("The default, {}, could not be measured beside it.", setting_of(usual));
  if (versus->verdict == "default")
    return "This is the default. No other setting that qualifies was shown to be better.";
  return fmt::format("Measured afresh, its {} is {} times that of the default ({}), which is {}.",
                     goal.name(), format_ratio(versus->ratio),
                     span_of(versus->ci_low, versus->ci_high, format_ratio), setting_of(usual));
}

std::string candidates_of(const Choice& choice, const Goal& goal, Markup markup) {
  const std::vector<Record>& records = choice.records;
  const auto standing_of = [&](std::size_t i) {
    return records[i].section<Standing>(standing_section).value();
  };
  std::vector<std::size_t> order(records.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) {
    return std::pair(i != choice.chosen, standing_of(i).cost.value_or(HUGE_VAL));
  });
  const VaryingSettings settings(records);
  std::vector<Row> rows{settings.titles};
  // The candidates' own figures are of different moments, so a winner gives a fairer scale.
  rows[0].insert(rows[0].end(), {choice.chosen ? "cost" : goal.name(), "outcome"});
  for (const std::size_t i : order) {
    const Standing standing = standing_of(i);
    const std::optional<double> value = goal.value_of(records[i]);
    Row& row = rows.emplace_back(settings.rows[i]);
    row.insert(row.end(), {standing.cost             ? fmt::format("{:.2f}", *standing.cost)
                           : value && !choice.chosen ? format_in(goal.figure().unit, *value)
                                                     : "-",
                           (standing.is_default ? "the default; " : "") + standing.outcome +
                               (standing.reason ? ": " + *standing.reason : "")});
  }
  return format_captioned(shared_settings(records), rows,
                          std::string(settings.titles.size(), 'l') + "rl", markup);
}

}  // namespace

std::string format_choice(const Choice& choice, const Goal& goal, Markup markup) {
  const auto paragraph = [&](const std::string& text) {
    return (markup == Markup::markdown ? as_markdown_text(text) : text) + "\n\n";
  };
  if (!choice.chosen) return paragraph("Nothing was chosen.") + candidates_of(choice, goal, markup);
  const Record& chosen = choice.records[*choice.chosen];
  std::string text = paragraph("Choose " + setting_of(chosen) + ".") +
                     paragraph(gain_of(chosen, choice.records[0], goal));
  Row figures{"median " + format_ms(chosen.latency_ms.value().median)};
  for (const char* column :
       {"p99_ms", "throughput_per_s", "peak_memory_mb", "energy_mj", "top1_accuracy", "cosine"}) {
    const Figure& figure = column_named(column);
    if (const auto value = figure.number(chosen))
      figures.push_back(fmt::format("{} {}", figure.name.empty() ? figure.field : figure.name,
                                    format_in(figure.unit, *value)));
  }
  text += paragraph("It has " + join(figures) + ".") + candidates_of(choice, goal, markup) +
          format_passes({chosen}, markup);
  text += "\nIn your own code:\n\n";
  for (const std::string& line : split(choice.recipe, '\n'))
    text += line.empty() ? "\n" : "    " + line + "\n";
  text.pop_back();
  return text;
}

}  // namespace infermeter
