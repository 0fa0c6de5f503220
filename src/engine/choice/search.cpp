#include "engine/choice/search.hpp"

#include <algorithm>
#include <deque>
#include <tuple>

#include "base/lists.hpp"
#include "base/units.hpp"

namespace infermeter {
namespace {

using namespace std::chrono_literals;
using stats::GateResult;

// Each step may go on until this share of the budget is spent.
constexpr double end_of_glances = 0.4;
constexpr double end_of_heats = 0.75;
constexpr double end_of_qualifying = 0.88;

// Brief visits to one point differ by nearly this factor on a shared machine.
constexpr double doubt_of_a_glance = 1.8;
constexpr std::size_t most_in_a_heat = 8;
// Each heat lasts so long for each of its points, and keeps those within this factor of its best.
constexpr std::array<std::pair<Duration, double>, 3> heats{{{500ms, 1.2}, {1500ms, 1.06}, {4s, 1}}};
constexpr Duration shortest_heat = 100ms;
// An option is one more thing to maintain, so it must earn this much.
constexpr double worth_of_an_option = 1.02;
// Without a requirement on its quality, a model at another precision must be this similar.
constexpr double least_similarity = 0.99;
constexpr double least_agreement = 0.95;

struct Entry {
  Point point;
  std::optional<Record> record;
  double cost = HUGE_VAL;
  Standing standing;  // Its outcome is empty while it can still win.
  bool has_raced = false;
  bool is_checked = false;
  bool has_qualified = false;

  bool is_in() const { return record && standing.outcome.empty(); }
  double rank() const { return cost * std::pow(worth_of_an_option, point.options.size()); }
};

struct Rematch {
  std::optional<stats::Interval> ratio;  // This ratio is of the goal's own figure.
  stats::Interval cost;
  bool gains = false;
};

// Points that differ only in other settings compute the same outputs.
auto arithmetic_of(const Point& point) {
  return std::tie(point.model, point.runtime, point.runtime_path, point.device, point.precision,
                  point.options);
}

// Scores with a large offset are alike by their cosine whatever their order, which shows only on
// real samples.
std::optional<Finding> doubt_of_quality(const Record& record) {
  if (record.missing.contains("similarity"))
    return {{.text = "its outputs cannot be compared with those at its file's precision"}};
  if (!record.similarity) return std::nullopt;
  const std::vector<Finding> findings = judge_similarity(record, least_similarity);
  if (!findings.empty()) return findings[0];
  const double agreement = record.similarity->top1_agreement.value_or(1);
  if (!record.requested.data() || agreement >= least_agreement) return std::nullopt;
  return {{GateResult::failed,
           fmt::format("only {} of the samples keep their top class", format_percent(agreement))}};
}

class Search {
 public:
  Search(const Goal& goal, const Gates& requirements, Duration budget, Trier& trier, Clock& clock)
      : goal_(goal),
        requirements_(requirements),
        budget_(budget),
        trier_(trier),
        clock_(clock),
        start_(clock.now()) {}

  Choice run(const std::vector<Point>& points) {
    for (const Point& point : points) entries_.push_back({point});
    entries_.front().standing.is_default = true;
    for (Entry& entry : entries_) {
      if (entry.standing.is_default || left_until(end_of_glances) > 0ns) glance_at(entry);
    }
    Entry* winner = find_winner();
    while (winner != nullptr) {
      winner = &confirm(*winner);
      if (winner->is_in()) break;
      winner = find_winner();
    }
    return result(winner);
  }

 private:
  Duration left_until(double share) const {
    return start_ + from_seconds(to_seconds(budget_) * share) - clock_.now();
  }

  static void put_out(Entry& entry, const char* outcome, const std::string& reason) {
    entry.standing.outcome = outcome;
    entry.standing.reason = one_line(reason);
  }

  // Keeps the record, and puts the entry out if that shows a failure or a requirement that is not
  // met.
  void note(Entry& entry, Record record) const {
    if (record.error)
      put_out(entry, record.status == Status::invalid ? "wrong" : "failed", *record.error);
    for (const Gate& gate : requirements_.limits) {
      for (const Finding& finding : record.error ? std::vector<Finding>{} : gate.judge(record)) {
        if (finding.outcome == GateResult::failed)
          put_out(entry, "unmet", gate.text() + ": " + finding.text);
      }
    }
    entry.record = std::move(record);
  }

  void glance_at(Entry& entry) {
    note(entry, trier_.glance_at(entry.point));
    const Record& record = entry.record.value();
    if (record.error) return;
    if (const std::optional<double> cost = goal_.rough_cost_of(record))
      entry.cost = *cost;
    else
      put_out(entry, "failed",
              fmt::format("it has no {}: {}", goal_.name(), why_missing(goal_.figure(), record)));
  }

  std::vector<Entry*> best_first() {
    std::vector<Entry*> in;
    for (Entry& entry : entries_) {
      if (entry.is_in()) in.push_back(&entry);
    }
    std::ranges::stable_sort(in, {}, &Entry::rank);
    return in;
  }

  // A wrong point would make the right ones look like losers, so the best is checked before a heat.
  bool passes_check(Entry& entry) {
    if (std::exchange(entry.is_checked, true)) return true;
    const Record timed = entry.record.value();
    note(entry, trier_.check(entry.point));
    const std::optional<Finding> doubt = doubt_of_quality(entry.record.value());
    const auto is_on_quality = [](const Gate& gate) { return gate.figure().unit == Unit::score; };
    if (entry.is_in() && doubt && std::ranges::none_of(requirements_.limits, is_on_quality))
      put_out(entry, doubt->outcome == GateResult::failed ? "wrong" : "undecided",
              doubt->text + "; to accept that, --require a similarity or an accuracy");
    if (entry.is_in()) {
      entry.record = timed;
      return true;
    }
    for (Entry& other : entries_) {
      if (other.is_in() && entry.standing.outcome != "failed" &&
          arithmetic_of(other.point) == arithmetic_of(entry.point))
        put_out(other, entry.standing.outcome.c_str(), entry.standing.reason.value());
    }
    return false;
  }

  // Sets each member's cost by its ratio to the first, and returns those that may be the best.
  std::vector<Entry*> hold_heat(std::vector<Entry*> members, Duration for_each,
                                double keeps_within) {
    const std::vector<Record> records = trier_.heat(transformed(members, &Entry::point), for_each);
    std::map<const Entry*, stats::Interval> ratios{{members[0], {1, 1, 1}}};
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (!members[i]->has_qualified) note(*members[i], records[i]);
      const auto ratio = i > 0 ? goal_.cost_ratio_of(records[i], records[0]) : std::nullopt;
      if (ratio) members[i]->cost = members[0]->cost * (ratios[members[i]] = *ratio).estimate;
      members[i]->has_raced = !records[0].error;
    }
    std::erase_if(members,
                  [&](const Entry* entry) { return !entry->is_in() || !ratios.contains(entry); });
    std::ranges::stable_sort(members, {}, &Entry::rank);
    if (members.empty()) return {};
    const Entry* best = members[0];
    std::erase_if(members, [&](const Entry* entry) {
      return entry->rank() > best->rank() * keeps_within ||
             ratios[entry].low * entry->rank() / entry->cost >
                 ratios[best].high * best->rank() / best->cost;
    });
    return members;
  }

  void race(std::vector<Entry*> members) {
    for (const auto& [usual, keeps_within] : heats) {
      const Duration for_each =
          std::min<Duration>(usual, left_until(end_of_heats) / std::ssize(members) / 2);
      if (members.size() < 2 || for_each < shortest_heat) return;
      members = hold_heat(std::move(members), for_each, keeps_within);
      if (members.empty()) return;
    }
  }

  Entry* find_leader() {
    while (true) {
      std::vector<Entry*> members = best_first();
      if (members.empty()) {
        const auto untried =
            std::ranges::find_if(entries_, [](const Entry& each) { return !each.record; });
        if (untried == entries_.end() || left_until(1) <= 0ns) return nullptr;
        glance_at(*untried);
        continue;
      }
      Entry& best = *members[0];
      if (!passes_check(best)) continue;
      std::erase_if(members, [&](const Entry* entry) {
        return entry != &best && ((entry->has_raced && best.has_raced) ||
                                  entry->cost > doubt_of_a_glance * best.cost);
      });
      members.resize(std::min(members.size(), most_in_a_heat));
      if (members.size() < 2 || left_until(end_of_heats) < 3 * shortest_heat * std::ssize(members))
        return &best;
      race(members);
      for (Entry* member : members) member->has_raced |= best.is_in();
    }
  }

  bool qualifies(Entry& entry) {
    if (entry.has_qualified) return true;
    if (!passes_check(entry)) return false;
    note(entry, trier_.qualify(entry.point, std::max(left_until(end_of_qualifying), 0ns)));
    if (!entry.is_in()) return false;
    const Record& record = entry.record.value();
    std::string findings;
    if (requirements_.judge({record}, findings) != GateResult::passed)
      put_out(entry, "undecided", findings.substr(findings.find(": ") + 2));
    return entry.has_qualified = entry.is_in();
  }

  Entry* find_winner() {
    Entry* winner = nullptr;
    bool has_judged_any = false;
    while (Entry* leader = find_leader()) {
      if (leader == winner) break;
      // However short the budget, one leader is judged.
      if (std::exchange(has_judged_any, true) &&
          left_until(winner != nullptr ? end_of_qualifying : 1) <= 0ns)
        break;
      if (winner != nullptr && !rematch(*winner, *leader, end_of_qualifying).gains &&
          leader->is_in())
        leader->standing.outcome = "beaten";
      if (!leader->is_in() || !qualifies(*leader)) continue;
      winner = leader;
      if (left_until(end_of_heats) <= 0ns) break;
      for (const Point& point : trier_.neighbours_of(leader->point)) add_neighbour(point, *leader);
    }
    return winner;
  }

  // A glance could not tell a neighbour from its leader, so it only shows one that cannot run.
  void add_neighbour(const Point& point, const Entry& leader) {
    if (left_until(end_of_heats) <= 0ns) return;
    Entry& entry = entries_.emplace_back(Entry{point});
    glance_at(entry);
    entry.cost = std::max(entry.cost, leader.rank() * worth_of_an_option);
  }

  // The leader of many noisy heats has had some luck, so its gain is measured afresh.
  Rematch rematch(const Entry& holder, Entry& challenger, double until) {
    const auto pair = trier_.heat({holder.point, challenger.point},
                                  std::clamp<Duration>(left_until(until) / 3, shortest_heat, 3s));
    if (pair[1].error) note(challenger, pair[1]);
    const std::optional<stats::Interval> cost = goal_.cost_ratio_of(pair[1], pair[0]);
    return {goal_.ratio_of(pair[1], pair[0]), cost.value_or(stats::Interval{}),
            cost && cost->high < 1 / (1 + pair[1].method.tolerance)};
  }

  Entry& confirm(Entry& winner) {
    Entry& usual = entries_.front();
    Comparison versus{.verdict = "default"};
    if (&winner != &usual) {
      if (usual.standing.outcome == "failed") return winner;
      const auto [ratio, cost, gains] = rematch(usual, winner, 1);
      if (!ratio) return winner;
      usual.cost = winner.cost / cost.estimate;
      if (!gains && usual.is_in() && qualifies(usual)) return confirm(usual);
      versus = {ratio->estimate, ratio->low, ratio->high,
                gains          ? "better"
                : cost.low > 1 ? "worse"
                               : "unsure"};
    }
    winner.record.value().sections[versus_default_section] = {{"ratio", versus.ratio},
                                                              {"ci_low", versus.ci_low},
                                                              {"ci_high", versus.ci_high},
                                                              {"verdict", versus.verdict}};
    return winner;
  }

  Choice result(const Entry* winner) {
    Choice choice;
    for (Entry& entry : entries_) {
      if (!entry.record) {
        ++choice.untried;
        continue;
      }
      Standing& standing = entry.standing;
      if (&entry == winner) choice.chosen = choice.records.size();
      if (winner == nullptr && entry.is_in())
        put_out(entry, "undecided", "the budget ended before it was judged");
      if (entry.is_in()) standing.outcome = &entry == winner ? "chosen" : "beaten";
      if (winner != nullptr && std::isfinite(entry.cost)) standing.cost = entry.cost / winner->cost;
      Record& record = choice.records.emplace_back(std::move(*entry.record));
      record.versus_baseline.reset();
      record.sections[standing_section] = standing;
    }
    return choice;
  }

  const Goal& goal_;
  const Gates& requirements_;
  Duration budget_;
  Trier& trier_;
  Clock& clock_;
  Duration start_;
  std::deque<Entry> entries_;
};

}  // namespace

Choice search(const std::vector<Point>& points, const Goal& goal, const Gates& requirements,
              Duration budget, Trier& trier, Clock& clock) {
  return Search(goal, requirements, budget, trier, clock).run(points);
}

}  // namespace infermeter
