#include "store/rows.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/json.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

// As the record's JSON has it, with U+FFFD for what is not UTF-8.
std::string as_stored(const std::string& text) { return Json::parse(json_text(text)); }

std::unordered_map<std::int64_t, std::size_t> count_tags(SQLite::Database& database,
                                                         const std::vector<std::string>& tags) {
  std::unordered_map<std::int64_t, std::size_t> counts;
  SQLite::Statement query(database, "SELECT record_id FROM tags WHERE tag = ?");
  for (const std::string& tag : tags) {
    query.reset();
    query.bind(1, as_stored(tag));
    while (query.executeStep()) ++counts[query.getColumn(0).getInt64()];
  }
  return counts;
}

bool passes_model(const Filter& filter, const std::string& name) {
  return (filter.model_patterns.empty() && filter.networks.empty()) ||
         std::ranges::binary_search(filter.networks, name) ||
         std::ranges::any_of(filter.model_patterns,
                             [&](const std::string& pattern) { return matches(pattern, name); });
}

void write_round(SQLite::Database& database, std::int64_t id, const Record& record, int index) {
  const Round& round = record.rounds[index];
  if (!round.samples.empty()) {
    SQLite::Statement insert(database, "INSERT INTO samples VALUES (?, ?, ?)");
    insert.bind(1, id);
    insert.bind(2, index);
    insert.bindNoCopy(3, round.samples.data(),
                      static_cast<int>(round.samples.size() * sizeof(Duration)));
    insert.exec();
  }
  if (round.reference_ms) {
    SQLite::Statement insert(database, "INSERT INTO reference_times VALUES (?, ?, ?, ?)");
    insert.bind(1, record.sweep.value().reference_identity);
    insert.bind(2, *round.reference_ms);
    insert.bind(3, id);
    insert.bind(4, index);
    insert.exec();
  }
}

}  // namespace

// One index has all these columns, so no document is touched.
std::vector<std::int64_t> select_ids(SQLite::Database& database, const Filter& filter) {
  auto tag_counts = count_tags(database, filter.tags);
  SQLite::Statement query(database,
                          "SELECT id, model, runtime, status FROM records INDEXED BY by_time "
                          "WHERE started_at BETWEEN ? AND ? ORDER BY started_at, id");
  query.bind(1, filter.since.value_or(""));
  query.bind(2, filter.until.value_or("~"));
  std::vector<std::int64_t> ids;
  while (query.executeStep()) {
    const std::int64_t id = query.getColumn(0).getInt64();
    const auto passes = [&](const std::vector<std::string>& wanted, int column) {
      return wanted.empty() || has(wanted, query.getColumn(column).getText());
    };
    if ((filter.tags.empty() || tag_counts[id] == filter.tags.size()) &&
        passes(filter.runtimes, 2) && passes(filter.statuses, 3) &&
        passes_model(filter, query.getColumn(1).getText())) {
      ids.push_back(id);
    }
  }
  if (filter.last && *filter.last < std::ssize(ids))
    ids.erase(ids.begin(), ids.end() - *filter.last);
  return ids;
}

std::optional<std::int64_t> id_of_point(SQLite::Database& database, const std::string& identity) {
  SQLite::Statement query(database, "SELECT id FROM records WHERE point = ?");
  query.bind(1, identity);
  return query.executeStep() ? std::optional(query.getColumn(0).getInt64()) : std::nullopt;
}

RowReader::RowReader(SQLite::Database& database, bool with_samples)
    : with_samples_(with_samples),
      document_(database, "SELECT document FROM records WHERE id = ?"),
      tags_(database, "SELECT tag FROM tags WHERE record_id = ? ORDER BY tag"),
      samples_(database, "SELECT round, nanoseconds FROM samples WHERE record_id = ?") {}

// The first statement holds the read lock until it is reset, so all three see one state.
Record RowReader::read(std::int64_t id) {
  for (SQLite::Statement* query : {&document_, &tags_, &samples_}) query->bind(1, id);
  document_.executeStep();
  Record record = Json::parse(document_.getColumn(0).getText());
  while (tags_.executeStep()) record.tags.push_back(tags_.getColumn(0).getString());
  while (with_samples_ && samples_.executeStep()) {
    std::vector<Duration>& samples = record.rounds.at(samples_.getColumn(0).getUInt()).samples;
    const std::string bytes = samples_.getColumn(1).getString();
    samples.resize(bytes.size() / sizeof(Duration));
    bytes.copy(reinterpret_cast<char*>(samples.data()), samples.size() * sizeof(Duration));
  }
  for (SQLite::Statement* query : {&document_, &tags_, &samples_}) query->reset();
  return record;
}

void write_rows(SQLite::Database& database, const Record& record, std::optional<std::int64_t> id,
                std::size_t stored_rounds) {
  Json document = without_samples(record);
  document.erase("tags");
  SQLite::Statement write(database, R"(
      REPLACE INTO records (id, point, document, started_at, model, runtime, status)
      VALUES (?1, ?2, ?3, ?3 ->> '$.started_at', ?3 ->> '$.model.name', ?3 ->> '$.runtime.name',
              ?3 ->> '$.status'))");
  if (id) write.bind(1, *id);
  if (record.sweep) write.bind(2, record.sweep->point);
  write.bind(3, json_text(document));
  write.exec();
  id = database.getLastInsertRowid();
  for (std::size_t round = stored_rounds; round < record.rounds.size(); ++round) {
    write_round(database, *id, record, static_cast<int>(round));
  }
  write_tags(database, *id, record.tags);
}

void write_tags(SQLite::Database& database, std::int64_t id, const std::vector<std::string>& tags) {
  for (const std::string& tag : tags) {
    SQLite::Statement insert(database, "INSERT OR IGNORE INTO tags VALUES (?, ?)");
    insert.bind(1, id);
    insert.bind(2, as_stored(tag));
    insert.exec();
  }
}

}  // namespace infermeter
