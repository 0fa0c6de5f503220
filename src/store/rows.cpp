#include "store/rows.hpp"

#include <algorithm>
#include <filesystem>
#include <unordered_map>
#include <unordered_set>

#include <SQLiteCpp/VariadicBind.h>
#include <sqlite3.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "passes/spec.hpp"
#include "store/history_rows.hpp"

namespace infermeter {
namespace {

// Returns the text as a record's JSON has it, with U+FFFD for what is not UTF-8.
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

// The paths of the stored models whose file has this name, or one like it. A damaged record tells
// none, and a built-in network's is empty.
std::unordered_map<std::int64_t, std::optional<std::string>> paths_named(
    SQLite::Database& database, const std::string& pattern) {
  SQLite::Statement names(database, "SELECT id, model FROM records INDEXED BY by_time");
  SQLite::Statement path(database, "SELECT document ->> '$.model.path' FROM records WHERE id = ?");
  std::unordered_map<std::int64_t, std::optional<std::string>> paths;
  while (names.executeStep()) {
    if (!matches(pattern, names.getColumn(1).getText())) continue;
    const std::int64_t id = names.getColumn(0).getInt64();
    path.tryReset();
    path.bind(1, id);
    paths[id] = path.tryExecuteStep() == SQLITE_ROW ? std::optional(path.getColumn(0).getString())
                                                    : std::nullopt;
  }
  return paths;
}

// A path means the file that it leads to from here. If the store has none there, as when it comes
// from another machine, it means each file whose path ends so.
std::vector<std::int64_t> ids_at(SQLite::Database& database, const std::filesystem::path& given) {
  const auto paths = paths_named(database, given.filename());
  std::error_code unreadable;
  const std::filesystem::path folder = weakly_canonical(absolute(given).parent_path(), unreadable);
  std::vector<std::int64_t> ids;
  for (const std::string& pattern : {(folder / given.filename()).string(), "*/" + given.string()}) {
    for (const auto& [id, path] : paths) {
      if (path && matches(pattern, *path)) ids.push_back(id);
    }
    if (!ids.empty()) break;
  }
  // A damaged record may be meant too, and reading it names it.
  for (const auto& [id, path] : paths) {
    if (!path) ids.push_back(id);
  }
  return ids;
}

bool passes_by_name(const Filter& filter, const std::string& name) {
  const auto covers = [&](const std::string& pattern) { return matches(pattern, name); };
  return (filter.model_patterns.empty() && filter.networks.empty()) ||
         std::ranges::binary_search(filter.networks, name) ||
         std::ranges::any_of(filter.model_patterns, covers);
}

// An absent field reads as its default, so a damaged document could pass for a record of zeros.
Record record_from(std::string_view text) {
  const Json document = parse_json(text);
  std::vector<std::string> needed{"/status", "/model/name", "/runtime/name", "/started_at"};
  if (document.contains("status") && document["status"] == "ok")
    needed.insert(needed.end(),
                  {"/latency_ms/median", "/latency_ms/ci_low", "/latency_ms/ci_high"});
  for (const std::string& field : needed) {
    if (!document.contains(Json::json_pointer(field))) throw Failure("it has no {}", field);
  }
  Record record = document;
  complete_for_passes(record);
  if (record.layers && !record.layer_pass) throw Failure("it has no /layer_pass");
  return record;
}

// A record that was deleted by hand, or a damaged one, may have left rows under this id.
void delete_rows(SQLite::Database& database, const char* table, std::int64_t id) {
  database.exec(fmt::format("DELETE FROM {} WHERE record_id = {}", table, id));
}

void write_samples(SQLite::Database& database, std::int64_t id, const Round& round, int index) {
  if (round.samples.empty()) return;
  SQLite::Statement insert(database, "INSERT INTO samples VALUES (?, ?, ?)");
  SQLite::bind(insert, id, index);
  insert.bindNoCopy(3, round.samples.data(),
                    static_cast<int>(round.samples.size() * sizeof(Duration)));
  insert.exec();
}

}  // namespace

// One index has all these columns, so no document is touched.
std::vector<std::int64_t> select_ids(SQLite::Database& database, const Filter& filter) {
  auto tag_counts = count_tags(database, filter.tags);
  std::unordered_set<std::int64_t> by_path;
  for (const std::string& pattern : filter.model_patterns) {
    if (!contains(pattern, "/")) continue;
    for (const std::int64_t id : ids_at(database, pattern)) by_path.insert(id);
  }
  SQLite::Statement query(database,
                          "SELECT id, model, runtime, status FROM records INDEXED BY by_time "
                          "WHERE started_at IS NULL OR started_at BETWEEN ? AND ? "
                          "ORDER BY started_at, id");
  SQLite::bind(query, filter.since.value_or(""), filter.until.value_or("~"));
  std::vector<std::int64_t> ids;
  while (query.executeStep()) {
    const std::int64_t id = query.getColumn(0).getInt64();
    const auto passes = [&](const std::vector<std::string>& wanted, int column) {
      // A pipeline has all its stages' runtimes, joined by plus signs.
      return wanted.empty() ||
             std::ranges::any_of(split(query.getColumn(column).getText(), '+'),
                                 [&](const std::string& each) { return has(wanted, each); });
    };
    if ((filter.tags.empty() || tag_counts[id] == filter.tags.size()) &&
        (query.isColumnNull(1) ||
         (passes(filter.runtimes, 2) && passes(filter.statuses, 3) &&
          (by_path.contains(id) || passes_by_name(filter, query.getColumn(1).getText()))))) {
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
      samples_(database,
               fmt::format("SELECT round, length(nanoseconds){} FROM samples WHERE record_id = ?",
                           with_samples ? ", nanoseconds" : "")) {}

// The first statement holds the read lock until it is reset, so all three see one state.
Record RowReader::read(std::int64_t id) {
  for (SQLite::Statement* query : {&document_, &tags_, &samples_}) query->bind(1, id);
  std::optional<Record> record;
  std::string damage;
  try {
    record = read_rows();
  } catch (const SQLite::Exception& error) {
    if (error.getErrorCode() != SQLITE_CORRUPT) throw;
    damage = error.what();
  } catch (const Json::parse_error& error) {
    damage = fmt::format("its JSON breaks off at byte {}", error.byte);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    damage = message.substr(message.find(' ') + 1);  // It begins with the exception's code.
  } catch (const Failure& failure) {
    damage = failure.what();
  }
  for (SQLite::Statement* query : {&document_, &tags_, &samples_}) query->tryReset();
  if (!record) throw DamagedRecord("{}", damage);
  return std::move(*record);
}

Record RowReader::read_rows() {
  if (!document_.executeStep()) throw Failure("its row is gone");
  Record record = record_from(document_.getColumn(0).getString());
  while (tags_.executeStep()) record.tags.push_back(tags_.getColumn(0).getString());
  while (samples_.executeStep()) {
    const std::size_t round = samples_.getColumn(0).getUInt();
    if (round >= record.rounds.size() || samples_.getColumn(1).getUInt() % sizeof(Duration) != 0)
      throw Failure("its samples do not fit its rounds");
    if (!with_samples_) continue;
    std::vector<Duration>& samples = record.rounds[round].samples;
    const std::string bytes = samples_.getColumn(2).getString();
    samples.resize(bytes.size() / sizeof(Duration));
    bytes.copy(reinterpret_cast<char*>(samples.data()), samples.size() * sizeof(Duration));
  }
  return record;
}

std::int64_t write_rows(SQLite::Database& database, const Record& record,
                        std::optional<std::int64_t> id, std::size_t stored_rounds) {
  Json document = without_samples(record);
  document.erase("tags");
  // A sweep's scale moves as the store grows, so its corrected figure is made as it is read.
  if (record.sweep && record.sweep->ratio) document["corrected_ms"] = nullptr;
  SQLite::Statement write(database, R"(
      REPLACE INTO records (id, point, document, started_at, model, runtime, status)
      VALUES (?1, ?2, ?3, ?3 ->> '$.started_at', ?3 ->> '$.model.name', ?3 ->> '$.runtime.name',
              ?3 ->> '$.status'))");
  if (id) write.bind(1, *id);
  if (record.sweep) write.bind(2, record.sweep->point);
  write.bind(3, json_text(document));
  write.exec();
  if (!id) {
    id = database.getLastInsertRowid();
    delete_rows(database, "tags", *id);
  }
  if (stored_rounds == 0) delete_rows(database, "samples", *id);
  for (std::size_t round = stored_rounds; round < record.rounds.size(); ++round) {
    write_samples(database, *id, record.rounds[round], static_cast<int>(round));
  }
  write_history(database, *id, record);
  for (const std::string& tag : record.tags) {
    SQLite::Statement insert(database, "INSERT OR IGNORE INTO tags VALUES (?, ?)");
    SQLite::bind(insert, *id, as_stored(tag));
    insert.exec();
  }
  return *id;
}

std::vector<Visit> read_visits(SQLite::Database& database, std::int64_t id,
                               const Record& record) try {
  SQLite::Statement query(database,
                          "SELECT document FROM visits WHERE record_id = ? ORDER BY number");
  query.bind(1, id);
  std::map<int, std::span<const Round>> rounds = rounds_by_visit(record);
  std::vector<Visit> visits;
  std::size_t succeeded = 0;
  while (query.executeStep()) {
    Visit& visit = visits.emplace_back(parse_json(query.getColumn(0).getString()));
    if (visit.error) continue;
    const std::span<const Round> own = rounds[static_cast<int>(succeeded++)];
    visit.rounds.assign(own.begin(), own.end());
  }
  if (succeeded != record.sweep.value().visits.size() || succeeded != rounds.size()) visits.clear();
  return visits;
} catch (const Json::exception&) {
  return {};
}

void write_visits(SQLite::Database& database, std::int64_t id, std::vector<Visit> visits,
                  std::size_t first) {
  if (first == 0) delete_rows(database, "visits", id);
  for (std::size_t number = first; number < visits.size(); ++number) {
    visits[number].rounds.clear();
    SQLite::Statement insert(database, "REPLACE INTO visits VALUES (?, ?, ?)");
    SQLite::bind(insert, id, static_cast<std::int64_t>(number), json_text(visits[number]));
    insert.exec();
  }
}

}  // namespace infermeter
