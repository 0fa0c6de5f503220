#include "report/problems.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/settings.hpp"
#include "base/text.hpp"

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

std::string list_warnings(const std::vector<Record>& records, const VaryingSettings& settings) {
  const auto all_say = [&](const std::string& message) {
    return std::ranges::all_of(records, [&](const Record& record) {
      return std::ranges::count(record.warnings, message, &Warning::message) > 0;
    });
  };
  std::string text;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (records[i].error) continue;
    for (const Warning& warning : records[i].warnings) {
      const bool shared = !records[0].error && all_say(warning.message);
      if (shared && i > 0) continue;
      text += fmt::format("warning: {}{}\n", shared ? "" : settings.label(i) + ": ",
                          one_line(warning.message));
    }
  }
  return text;
}

std::string list_kinds(const std::vector<Record>& records, const VaryingSettings& settings) {
  std::string text;
  for (const auto& [code, warned] : records_by_warning(records)) {
    const std::string others =
        warned.size() > 1 ? fmt::format(", and likewise {} more", warned.size() - 1) : "";
    text += fmt::format("warning: {}{}: {}\n", settings.label(warned[0]), others,
                        one_line(warning_message(records[warned[0]], code)));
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

const std::string& warning_message(const Record& record, const std::string& code) {
  return std::ranges::find(record.warnings, code, &Warning::code)->message;
}

std::string format_problems(const std::vector<Record>& records) {
  const VaryingSettings settings(records);
  const bool few = records.size() <= (records.empty() || !records[0].sweep ? most_listed : 4);
  return (few ? list_warnings(records, settings) : list_kinds(records, settings)) +
         list_errors(records, settings);
}

}  // namespace infermeter
