#include "store/store.hpp"

#include <sqlite3.h>

#include "base/system/files.hpp"
#include "base/text.hpp"
#include "store/connection.hpp"
#include "store/format_2_visits.hpp"
#include "store/history_rows.hpp"
#include "store/rows.hpp"
#include "store/schema.hpp"
#include "store/waiting_records.hpp"

namespace infermeter {

namespace fs = std::filesystem;

Store::Store(fs::path path, std::optional<Duration> timeout) : path_(std::move(path)) {
  try {
    if (fs::is_directory(path_)) throw BadInput("it is a folder");
    // As an absolute path it cannot be taken for a URI or for ":memory:".
    const fs::path file = fs::absolute(path_);
    database_ = timeout ? connect_for_writing(file, *timeout) : connect_for_reading(file);
  } catch (const SQLite::Exception& error) {
    const std::string message =
        fmt::format("cannot use {} as the store: {}", path_.string(), error.what());
    if (error.getErrorCode() == SQLITE_BUSY) throw StoreHeld("{}", message);
    throw BadInput("{}", message);
  } catch (const fs::filesystem_error& error) {
    throw BadInput("cannot use {} as the store: {}", path_.string(), error.code().message());
  } catch (const std::runtime_error& error) {
    throw BadInput("cannot use {} as the store: {}", path_.string(), error.what());
  }
}

Store::Store(Store&& other) noexcept = default;
Store::~Store() = default;

Store Store::open_for_writing(const fs::path& path, Duration timeout) { return {path, timeout}; }

Store Store::open_for_reading(const fs::path& path) {
  take_in_waiting_records(path);
  return {path, std::nullopt};
}

void Store::add(const std::vector<Record>& records) try {
  in_transaction(*database_, [&] {
    for (const Record& record : records) write_rows(*database_, record);
  });
} catch (const SQLite::Exception& error) {
  if (error.getErrorCode() == SQLITE_BUSY)
    throw StoreHeld("cannot save to {}: {}", path_.string(), error.what());
  throw Failure("cannot save to {}: {}", path_.string(), error.what());
}

// The lock is let go after each record, so that a long export does not hold up a sweep.
std::vector<Record> Store::records(Samples samples, const Filter& filter) const try {
  const std::vector<std::int64_t> ids = select_ids(*database_, filter);
  RowReader reader(*database_, samples == Samples::include);
  std::vector<Record> records;
  records.reserve(ids.size());
  for (const std::int64_t id : ids) {
    if (auto record = read_or_skip(reader, id)) records.push_back(with_history(std::move(*record)));
  }
  if (const fs::path waiting = waiting_store_of(path_); exists(waiting)) {
    for (Record& record : open_for_reading(waiting).records(samples, filter))
      records.push_back(std::move(record));
    if (filter.last && *filter.last < std::ssize(records))
      records.erase(records.begin(), records.end() - *filter.last);
  }
  return records;
} catch (const std::exception& error) {
  throw BadInput("cannot read the store {}: {}", path_.string(), error.what());
}

std::optional<Record> Store::read_or_skip(RowReader& reader, std::int64_t id) const try {
  return reader.read(id);
} catch (const DamagedRecord& damage) {
  if (skipped_.insert(id).second) {
    SQLite::Statement listed(*database_,
                             "SELECT ' (' || model || ', ' || started_at || ')' FROM records "
                             "INDEXED BY by_time WHERE id = ?");
    listed.bind(1, id);
    const std::string line = fmt::format(
        "record {}{} of {} is damaged, and is skipped: {}", id,
        listed.executeStep() ? listed.getColumn(0).getString() : "", path_.string(), damage.what());
    fmt::print(stderr, "warning: {}\n", one_line(line));
  }
  return std::nullopt;
}

std::int64_t Store::count(const Filter& filter) const try {
  const fs::path waiting = waiting_store_of(path_);
  const std::int64_t count = std::ssize(select_ids(*database_, filter)) +
                             (exists(waiting) ? open_for_reading(waiting).count(filter) : 0);
  return std::min(count, filter.last.value_or(count));
} catch (const std::exception& error) {
  throw BadInput("cannot read the store {}: {}", path_.string(), error.what());
}

std::optional<Record> Store::point(const std::string& identity, Samples samples) const {
  std::optional<Record> record = standing(identity, samples);
  return record ? std::optional(with_history(std::move(*record))) : std::nullopt;
}

std::optional<Record> Store::standing(const std::string& identity, Samples samples) const try {
  const std::optional<std::int64_t> id = id_of_point(*database_, identity);
  if (!id) return std::nullopt;
  RowReader reader(*database_, samples == Samples::include);
  std::optional<Record> record = read_or_skip(reader, *id);
  return record && record->sweep ? std::move(record) : std::nullopt;
} catch (const std::exception& error) {
  throw Failure("cannot read the store {}: {}", path_.string(), error.what());
}

Record Store::update_point(const std::string& identity, const Update& update) try {
  Record record;
  in_transaction(*database_, [&] {
    const std::optional<std::int64_t> id = id_of_point(*database_, identity);
    std::optional<Record> earlier = standing(identity, Samples::include);
    const std::size_t stored_rounds = earlier ? earlier->rounds.size() : 0;
    Evidence evidence{.is_of_sweep = true};
    if (earlier) evidence.visits = read_visits(*database_, *id, *earlier);
    const std::size_t stored_visits = evidence.visits.size();
    if (earlier && stored_visits == 0) evidence.visits = visits_behind(*earlier);
    record = update(std::move(earlier), evidence);
    write_visits(*database_, write_rows(*database_, record, id, stored_rounds),
                 std::move(evidence.visits), stored_visits);
  });
  histories_.clear();
  return record;
} catch (const SQLite::Exception& error) {
  throw Failure("cannot save to {}: {}", path_.string(), error.what());
}

History Store::history_for(const Record& record) const try {
  History history = read_history(*database_, record.speed.value().machine, scale_key(record));
  history.repeats = read_repeats(*database_, point_key(record));
  return history;
} catch (const SQLite::Exception& error) {
  throw Failure("cannot read the store {}: {}", path_.string(), error.what());
}

// A sweep from before format 4 is on the scale of its reference network's median time.
std::optional<double> Store::typical_reference_ms(const std::string& reference) const {
  if (!typical_reference_ms_.contains(reference)) {
    SQLite::Statement query(*database_, R"(
        SELECT ms FROM reference_times WHERE reference = ?1 ORDER BY ms
        LIMIT 1 OFFSET (SELECT count(*) / 2 FROM reference_times WHERE reference = ?1))");
    query.bind(1, reference);
    if (!query.executeStep()) return std::nullopt;
    typical_reference_ms_[reference] = query.getColumn(0).getDouble();
  }
  return typical_reference_ms_.at(reference);
}

// A sweep's points get their history as they are read, so that the first is on the scale of the
// last. Any other record was stored with it.
Record Store::with_history(Record record) const {
  if (!record.sweep) return record;
  if (record.speed) {
    const std::string& scale = record.sweep->reference_identity;
    if (!histories_.contains(scale))
      histories_[scale] = read_history(*database_, record.speed->machine, scale);
    apply_history(record, histories_[scale]);
    return record;
  }
  if (!record.sweep->ratio) return record;
  record.sweep->reference_ms = typical_reference_ms(record.sweep->reference_identity);
  if (record.sweep->reference_ms)
    record.corrected_ms = *record.sweep->ratio * *record.sweep->reference_ms;
  return record;
}

fs::path default_store_path() {
  if (fs::path chosen = environment_variable("INFERMETER_DB"); !chosen.empty()) return chosen;
  const fs::path data = user_folder("XDG_DATA_HOME", ".local/share");
  if (data.empty()) throw BadInput("HOME is not set: name the store with --db");
  return data / "results.db";
}

}  // namespace infermeter
