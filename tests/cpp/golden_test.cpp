#include <fstream>

#include "base/json.hpp"
#include "base/system/files.hpp"
#include "record/history.hpp"
#include "report/export/exports.hpp"
#include "report/terminal.hpp"
#include "scripted/scripted_bench.hpp"
#include "support.hpp"

// The records that each way of measuring makes of scripted models, held to the files in
// tests/golden. INFERMETER_REWRITE_GOLDEN=1 writes them again, for git to show.
namespace infermeter {
namespace {

using namespace std::chrono_literals;

// A line for each value. Numbers are rounded, since maths libraries differ in the last digits.
std::string lines_of(const std::vector<Record>& records) {
  nlohmann::json results = nlohmann::json::parse(json_results(records, false))["results"];
  std::string text;
  for (nlohmann::json& result : results) {
    std::sort(result["warnings"].begin(), result["warnings"].end());
    if (result.contains("energy")) result["energy"].erase("trace");
    for (const auto& [field, value] : result.items()) {
      std::string line;
      const nlohmann::json leaves = value.flatten();
      for (const auto& [path, leaf] : leaves.items()) {
        line += fmt::format(
            " {}={}", path,
            leaf.is_number_float() ? fmt::format("{:.6g}", leaf.get<double>()) : leaf.dump());
      }
      text += field + line + "\n";
    }
  }
  return text;
}

void expect_golden(const std::string& name, std::vector<Record> records) {
  for (Record& record : records) apply_history(record, {});
  for (Record& record : records) {
    // These are of the real machine, and not of the script.
    record.started_at = record.infermeter_version = "";
    if (record.memory_mb) record.memory_mb = Memory{};
    for (const char* figure : {"loaded", "memory"})
      record.sections.at(launch_costs_section).erase(figure);
    if (!record.sweep) continue;
    for (auto& visit : record.sweep->visits) {
      visit.started_at = "";
      visit.memory_mb = {};
    }
  }
  for (const auto& [ending, text] : {std::pair{".fields", lines_of(records)},
                                     {".txt", format_results(records, Markup::plain)}}) {
    const std::string file = INFERMETER_GOLDEN + name + ending;
    if (!environment_variable("INFERMETER_REWRITE_GOLDEN").empty()) std::ofstream(file) << text;
    EXPECT_EQ(text, MappedFile(file).bytes()) << file;
  }
}

scripted::Script noisy_model(double ms, std::uint64_t seed) {
  return scripted::noisy_script(ms, {.between_launches = 0.05}, seed);
}

const scripted::Machine with_sensor{.sensor = scripted::Sensor{}};

TEST(Golden, ARunWithEveryPass) {
  const Method method{.budget = 1s, .pace = 20ms, .passes = {{"energy", true}, {"sustain_s", 1}}};
  expect_golden("run", scripted::measure_scripts({noisy_model(2, 1)}, method, with_sensor).records);
}

TEST(Golden, AComparison) {
  const Method method{.budget = 1s, .pace = 20ms, .passes = {{"energy", true}}};
  expect_golden("compare", scripted::measure_scripts({noisy_model(2, 1), noisy_model(3, 2)}, method,
                                                     with_sensor)
                               .records);
}

TEST(Golden, APointOfASweep) {
  const Method method{.pace = 20ms, .passes = {{"energy", true}}};
  const scripted::Script steady{[](const scripted::Call& call) { return 2.0 + call.index % 2; }};
  expect_golden("sweep", {scripted::sweep_script(steady, 3, method, with_sensor)});
}

}  // namespace
}  // namespace infermeter
