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

// The lower quartile stays where it is even if most measurements were disturbed.
std::optional<double> usual_of(SQLite::Database& database, const std::string& column,
                               const std::string& scale) {
  SQLite::Statement query(database, "SELECT " + column + R"( FROM history
      WHERE scale = ? AND ratio > 0 GROUP BY started_at ORDER BY started_at DESC LIMIT ?)");
  SQLite::bind(query, scale, most_moments);
  std::vector<double> times;
  while (query.executeStep()) times.push_back(query.getColumn(0).getDouble());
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
  // The measurements of one second met the same machine, so they count as one.
  SQLite::Statement recent(database, R"(
      SELECT point, started_at, median_ms, ratio FROM history WHERE machine = ?
      GROUP BY started_at ORDER BY started_at DESC LIMIT ?)");
  SQLite::bind(recent, machine, most_moments);
  std::vector<PastLevel> levels;
  while (recent.executeStep()) {
    levels.push_back({recent.getColumn(0), recent.getColumn(1), recent.getColumn(2),
                      number_in(recent.getColumn(3))});
  }
  History history = history_of(levels);
  history.usual_probe_ms = usual_of(database, "probe_ms", scale);
  history.usual_memory_probe_ms = usual_of(database, "memory_probe_ms", scale);
  return history;
}

std::vector<double> read_repeats(SQLite::Database& database, const std::string& point) {
  SQLite::Statement query(
      database, "SELECT median_ms FROM history WHERE point = ? ORDER BY started_at DESC LIMIT ?");
  SQLite::bind(query, point, most_repeats);
  std::vector<double> medians;
  while (query.executeStep()) medians.push_back(query.getColumn(0).getDouble());
  return medians;
}

}  // namespace infermeter
