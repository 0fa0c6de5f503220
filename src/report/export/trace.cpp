#include <fmt/core.h>

#include <cmath>

#include "analysis/settings.hpp"
#include "base/json.hpp"
#include "report/export/exports.hpp"

namespace infermeter {
namespace {

class Process {
 public:
  Process(Json& events, std::size_t number, const std::string& name)
      : events_(events), number_(number) {
    add_name("process_name", 0, name);
  }

  // Returns its end. Viewers count in whole nanoseconds, and drop slices that overlap by one.
  double add_slice(const std::string& track, const std::string& name, const std::string& type,
                   double start_ms, double ms, Json details) {
    const auto us = [](double time_ms) { return std::round(time_ms * 1e6) / 1e3; };
    const auto [known, is_new] = tracks_.try_emplace(track, tracks_.size() + 1);
    if (is_new) add_name("thread_name", known->second, track);
    events_.push_back({{"ph", "X"},
                       {"name", name},
                       {"cat", type},
                       {"pid", number_},
                       {"tid", known->second},
                       {"ts", us(start_ms)},
                       {"dur", std::max(us(ms) - 0.002, 0.0)},
                       {"args", std::move(details)}});
    return start_ms + ms;
  }

 private:
  void add_name(const char* of, std::size_t track, const std::string& name) {
    events_.push_back(
        {{"ph", "M"}, {"name", of}, {"pid", number_}, {"tid", track}, {"args", {{"name", name}}}});
  }

  Json& events_;
  std::size_t number_;
  std::map<std::string, std::size_t> tracks_;
};

}  // namespace

std::string layer_trace(const std::vector<Record>& records) {
  Json events = Json::array();
  for (std::size_t i = 0; i < records.size(); ++i) {
    const Record& record = records[i];
    if (!record.layers) continue;
    Process process(events, i + 1,
                    fmt::format("{} on {}", record.model.name, shared_settings({record})));
    double end_ms = 0;
    for (const Layer& layer : *record.layers) {
      if (layer.ms)
        end_ms = process.add_slice(layer.device, layer.name, layer.op, end_ms, *layer.ms, layer);
    }
    if (record.unattributed_ms > 0)
      process.add_slice("unattributed", "unattributed", "unattributed", end_ms,
                        *record.unattributed_ms, Json::object());
  }
  return json_text({{"displayTimeUnit", "ns"}, {"traceEvents", events}}) + '\n';
}

}  // namespace infermeter
