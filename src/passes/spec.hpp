#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "measure/pass.hpp"
#include "record/estimates.hpp"
#include "record/figure.hpp"

namespace infermeter {

// A flag that belongs to a pass.
struct PassOption {
  std::string flag;        // An option without this is set by the pass's own command.
  std::string value_name;  // A flag without this takes no value.
  std::string help;
  std::string key;  // Its value is kept under this key in Method::passes, unless this is empty.
  // Reads a value, or throws BadInput. Without this, the value is kept as it was typed.
  void (*read)(Method&, const std::string& text) = nullptr;
  bool is_for_plans = true;  // A plan may come from anyone, so it cannot name a command.
  bool is_for_run = true;    // Otherwise a command of its own stands in for `run` with it.

  void apply(Method& method, const std::string& text) const;
};

// A record's row in a pass's table. The report puts the settings that differ before it.
struct PassRow {
  std::string caption;
  Row titles;
  Row cells;
  bool has_ratio = false;  // The row then ends with this comparison, if the records took turns.
  std::optional<Comparison> versus_baseline;
};

// All that the rest of the program knows of a pass. Its folder defines it as NAME_pass::spec(), and
// all_passes.inc registers it. Only `name` and `summarise` are needed.
struct PassSpec {
  std::string name;  // This is the key of its observations, and in `failed_passes`.
  // It fills this field of a record, whose absence `missing` explains. Of two passes that are asked
  // for and fill one field, only the later is made.
  std::string field = name;
  // Its columns, lines and parts of an identity come in this order. A new pass has no position, and
  // comes last, so that nothing that users have stored moves.
  std::optional<int> position;

  std::vector<PassOption> options;
  // Without this, any of its options asks for the pass, and a pass without options is always made.
  bool (*is_asked)(const Method&) = nullptr;
  // A pass without options is made only for the points that this holds for, if it is given.
  bool (*applies_to)(const Point&) = nullptr;
  // Completes or refuses the options once all are read, given the values of --device.
  void (*settle)(Method&, const Row& devices) = nullptr;
  // Gives its part of a point's identity, or null. Without this, that is its name and its options.
  Json (*identity)(const Subject&, const Method&) = nullptr;

  bool runs_once = false;  // A sweep makes it only until one visit to the point has had it.
  bool is_too_long_for_visits = false;  // A sweep refuses it.
  bool needs_power_sensor = false;
  bool works_over_rpc = false;
  bool checks_outputs = false;  // It tells whether a model is right, and not how fast it is.
  bool times_parts = false;     // It times parts of the model, each as a model of its own.
  std::string activity = "make the pass for " + name;  // An RPC server "cannot" do this.

  // Starts the pass on the device, for one job. A pass without this only summarises what the
  // latency pass has observed for it.
  std::unique_ptr<Pass> (*start)(const PassContext&) = nullptr;
  // Adds figures and warnings to the record, as a pure function of the pass's observations. There
  // is one for each visit that had the pass, and earlier passes have added their figures.
  void (*summarise)(const Json& observations, Record& record);

  // A stored section goes through its type, which finds damage and gives new fields their defaults.
  std::map<std::string, Json (*)(const Json&)> section_types;
  std::vector<Figure> figures;
  // Adds its figures' bounds, for gates. `baseline` may be null.
  void (*estimate)(Estimates& all, const Record& record, const Record* baseline) = nullptr;
  // Adds its lines to a single record's details.
  void (*describe)(std::vector<Row>& lines, const Record& record) = nullptr;
  // Gives the row of a record that has the pass's section, for tables of several records.
  PassRow (*tabulate)(const Record& record) = nullptr;
  // Gives the page what the pass's own script draws for a record, or null.
  Json (*chart)(const Record& record) = nullptr;

  bool is_asked_by(const Method& method) const;
  bool is_for(const Point& point) const { return applies_to == nullptr || applies_to(point); }
};

template <typename Kind>
std::unique_ptr<Pass> start_pass(const PassContext& context) {
  return std::make_unique<Kind>(context);
}

template <typename Type>
Json through_type(const Json& section) {
  return section.get<Type>();
}

// All the passes, in the order in which they run.
std::span<const PassSpec> passes();
const std::vector<const PassSpec*>& passes_by_position();
std::vector<const PassSpec*> passes_asked_by(const Method& method);

bool any_pass(const Method& method, bool PassSpec::*capability);

// The bounds that all the passes give a record's figures.
Estimates estimates_of(const Record& record, const Record* baseline = nullptr);

// Gives a record what the passes of this release expect in it. Throws Json::exception.
void complete_for_passes(Record& record);

}  // namespace infermeter
