#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "analysis/settings.hpp"
#include "base/text.hpp"
#include "report/table.hpp"
#include "report/terminal.hpp"

namespace infermeter {
namespace {

constexpr std::size_t most_listed = 20;

std::string list_errors(const std::vector<Record>& records, const VaryingSettings& settings) {
  std::string text;
  std::size_t count = 0;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (!has_error(records[i]) || ++count > most_listed) continue;
    text += fmt::format("error: {}: {}\n", settings.label(i), one_line(errors_of(records[i])));
  }
  if (count <= most_listed) return text;
  return fmt::format(
      "{}error: {} more points failed; `infermeter results --status failed,invalid` "
      "lists them\n",
      text, count - most_listed);
}

// Among a few records, warnings are one kind only if their first clauses differ in nothing but
// their figures.
std::string kind_of(const Warning& warning, bool among_few) {
  Row words = split(among_few ? warning.message.substr(0, warning.message.find(", ")) : "", ' ');
  std::erase_if(words, [](const std::string& word) {
    return word.find_first_of("0123456789") == 0 || word.starts_with("±") ||
           has({"ns", "µs", "ms", "s", "faster", "slower"}, word.substr(0, word.find('.')));
  });
  return warning.code + join(words);
}

// Each kind is given once, in the words of the first record that has it.
std::string list_warnings(const std::vector<Record>& records, const VaryingSettings& settings) {
  struct Kind {
    std::string key;
    std::string message;
    std::vector<std::size_t> records;
    bool is_same_for_all = true;
  };
  std::vector<Kind> kinds;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (records[i].error) continue;
    for (const Warning& warning : records[i].warnings) {
      const std::string key = kind_of(warning, records.size() <= most_listed);
      auto kind = std::ranges::find_if(
          kinds, [&](const Kind& each) { return each.key == key && each.records.back() != i; });
      if (kind == kinds.end()) kind = kinds.insert(kind, {key, warning.message});
      kind->records.push_back(i);
      kind->is_same_for_all &= kind->message == warning.message;
    }
  }
  std::string text;
  for (const auto& [key, message, warned, is_same] : kinds) {
    Row labels;
    for (std::size_t i = 1;
         i < warned.size() && warned.size() <= 4 && warned.size() < records.size(); ++i)
      labels.push_back(settings.label(warned[i]));
    std::string others =
        warned.size() > 1 ? fmt::format(", and likewise {} more", warned.size() - 1) : "";
    if (!labels.empty()) others += " (" + join(labels, "; ") + ")";
    const bool is_shared = is_same && warned.size() == records.size();
    text +=
        fmt::format("warning: {}{}\n", is_shared ? "" : settings.label(warned[0]) + others + ": ",
                    one_line(message));
  }
  return text;
}

}  // namespace

std::map<std::string, std::vector<std::size_t>> records_by_warning(
    const std::vector<Record>& records) {
  std::map<std::string, std::vector<std::size_t>> by_code;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (records[i].error) continue;
    for (const Warning& warning : records[i].warnings) {
      std::vector<std::size_t>& warned = by_code[warning.code];
      if (warned.empty() || warned.back() != i) warned.push_back(i);
    }
  }
  return by_code;
}

std::string format_verdict(stats::GateResult worst, const std::string& findings) {
  constexpr std::array verdicts{"passed", "undecided", "failed"};
  std::string text = fmt::format("**Gate: {}**\n{}", verdicts.at(static_cast<std::size_t>(worst)),
                                 findings.empty() ? "" : "\n");
  for (const std::string& line : split(findings, '\n')) {
    if (!line.empty() && !line.starts_with("warning: "))
      text += "- " + as_markdown_text(line) + "\n";
  }
  return text + "\n";
}

std::string format_problems(const std::vector<Record>& records) {
  const VaryingSettings settings(records);
  return list_warnings(records, settings) + list_errors(records, settings);
}

}  // namespace infermeter
