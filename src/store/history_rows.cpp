#include "store/history_rows.hpp"

#include <SQLiteCpp/VariadicBind.h>

#include "stats/descriptive.hpp"

namespace infermeter {
namespace {

// Older measurements are left out, so that a history follows a machine that has changed for good.
constexpr int most_moments = 1000;
constexpr int most_repeats = 30;

std::optional<double> number_in(const SQLite::Column& column) {
  return column.isNull() ? std::nullopt : std::optional(column.getDouble());
}

// The newest come first. The measurements of one second met the same machine, so one stands for
// all.
std::vector<PastLevel> levels_by(SQLite::Database& database, const std::string& column,
                                 const std::string& key, int most) {
  SQLite::Statement query(database,
                          R"(
      SELECT point, started_at, median_ms, ratio, probe_ms, memory_probe_ms FROM history WHERE )" +
                              column + " = ? GROUP BY started_at ORDER BY started_at DESC LIMIT ?");
  SQLite::bind(query, key, most);
  std::vector<PastLevel> levels;
  while (query.executeStep()) {
    levels.push_back({query.getColumn(0), query.getColumn(1), query.getColumn(2),
                      number_in(query.getColumn(3)), number_in(query.getColumn(4)),
                      number_in(query.getColumn(5))});
  }
  return levels;
}

// The lower quartile stays where it is even if most measurements were disturbed.
std::optional<double> usual_of(const std::vector<PastLevel>& levels,
                               std::optional<double> PastLevel::*probe) {
  std::vector<double> times;
  for (const PastLevel& level : levels) {
    if (const std::optional<double>& ms = level.*probe) times.push_back(*ms);
  }
  return times.empty() ? std::nullopt : std::optional(stats::quantile(times, 0.25));
}

}  // namespace

void write_history(SQLite::Database& database, std::int64_t id, const Record& record) {
  database.exec("DELETE FROM history WHERE record_id = " + std::to_string(id));
  if (!record.speed || !record.latency_ms) return;
  SQLite::Statement insert(database, "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
  SQLite::bind(insert, id, record.speed->machine, scale_key(record), point_key(record),
               record.started_at, record.latency_ms->median);
  if (record.speed->ratio) {
    insert.bind(7, *record.speed->ratio);
    insert.bind(8, record.speed->probe_ms.value());
    insert.bind(9, record.speed->memory_probe_ms.value());
  }
  insert.exec();
}

History read_history(SQLite::Database& database, const std::string& machine,
                     const std::string& scale) {
  History history = history_of(levels_by(database, "machine", machine, most_moments));
  const std::vector<PastLevel> on_scale = levels_by(database, "scale", scale, most_moments);
  history.usual_probe_ms = usual_of(on_scale, &PastLevel::probe_ms);
  history.usual_memory_probe_ms = usual_of(on_scale, &PastLevel::memory_probe_ms);
  return history;
}

std::vector<PastLevel> read_repeats(SQLite::Database& database, const std::string& point) {
  return levels_by(database, "point", point, most_repeats);
}

}  // namespace infermeter
