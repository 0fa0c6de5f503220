#include "store/store.hpp"

#include <SQLiteCpp/Backup.h>
#include <sqlite3.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "store/rows.hpp"
#include "store/schema.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

constexpr int busy_timeout_ms = 120'000;

// A write-protected store of an older format is migrated in a temporary copy.
std::unique_ptr<SQLite::Database> temporary_copy(SQLite::Database& database) {
  auto copy = std::make_unique<SQLite::Database>("", SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
  SQLite::Backup(*copy, database).executeStep();
  return copy;
}

}  // namespace

Store::Store(fs::path path, bool writing) : path_(std::move(path)) {
  try {
    if (fs::is_directory(path_)) throw BadInput("it is a folder");
    // As an absolute path it cannot be taken for a URI or for ":memory:".
    const fs::path file = fs::absolute(path_);
    if (writing) fs::create_directories(file.parent_path());
    // A reader too may have to roll back a write that was cut off, or to migrate. SQLite opens a
    // write-protected file read-only.
    database_ = std::make_unique<SQLite::Database>(
        file.string(), SQLite::OPEN_READWRITE | (writing ? SQLite::OPEN_CREATE : 0),
        busy_timeout_ms);
    try {
      migrate(*database_);
    } catch (const SQLite::Exception& error) {
      if (writing || error.getErrorCode() != SQLITE_READONLY) throw;
      database_ = temporary_copy(*database_);
      migrate(*database_);
    }
    if (writing) require_writable(*database_);
  } catch (const fs::filesystem_error& error) {
    throw BadInput("cannot use {} as the store: {}", path_.string(), error.code().message());
  } catch (const std::runtime_error& error) {
    throw BadInput("cannot use {} as the store: {}", path_.string(), error.what());
  }
}

Store::Store(Store&& other) noexcept = default;
Store::~Store() = default;

Store Store::open_for_writing(const fs::path& path) { return {path, true}; }
Store Store::open_for_reading(const fs::path& path) { return {path, false}; }

void Store::add(const std::vector<Record>& records) try {
  WriteTransaction transaction(*database_);
  for (const Record& record : records) write_rows(*database_, record);
  transaction.commit();
} catch (const SQLite::Exception& error) {
  throw Failure("cannot save to {}: {}", path_.string(), error.what());
}

// The lock is let go after each record, so that a long export does not hold up a sweep.
std::vector<Record> Store::records(Samples samples, const Filter& filter) const try {
  const std::vector<std::int64_t> ids = select_ids(*database_, filter);
  RowReader reader(*database_, samples == Samples::include);
  std::vector<Record> records;
  records.reserve(ids.size());
  for (const std::int64_t id : ids) records.push_back(corrected(reader.read(id)));
  return records;
} catch (const std::exception& error) {
  throw BadInput("cannot read the store {}: {}", path_.string(), error.what());
}

std::int64_t Store::count(const Filter& filter) const try {
  return std::ssize(select_ids(*database_, filter));
} catch (const std::exception& error) {
  throw BadInput("cannot read the store {}: {}", path_.string(), error.what());
}

std::optional<Record> Store::point(const std::string& identity, Samples samples) const {
  std::optional<Record> record = read_point(identity, samples);
  return record ? std::optional(corrected(std::move(*record))) : std::nullopt;
}

std::optional<Record> Store::standing(const std::string& identity) const {
  return read_point(identity, Samples::omit);
}

std::optional<Record> Store::read_point(const std::string& identity, Samples samples) const try {
  const std::optional<std::int64_t> id = id_of_point(*database_, identity);
  if (!id) return std::nullopt;
  return RowReader(*database_, samples == Samples::include).read(*id);
} catch (const std::exception& error) {
  throw Failure("cannot read the store {}: {}", path_.string(), error.what());
}

Record Store::update_point(const std::string& identity,
                           const std::function<Record(std::optional<Record>)>& update) try {
  WriteTransaction transaction(*database_);
  const std::optional<std::int64_t> id = id_of_point(*database_, identity);
  std::optional<Record> earlier;
  if (id) earlier = RowReader(*database_, true).read(*id);
  const std::size_t stored_rounds = earlier ? earlier->rounds.size() : 0;
  Record record = update(std::move(earlier));
  write_rows(*database_, record, id, stored_rounds);
  transaction.commit();
  typical_reference_ms_.clear();
  return record;
} catch (const SQLite::Exception& error) {
  throw Failure("cannot save to {}: {}", path_.string(), error.what());
}

void Store::tag_points(const std::vector<std::string>& identities,
                       const std::vector<std::string>& tags) try {
  if (tags.empty()) return;
  WriteTransaction transaction(*database_);
  for (const std::string& identity : identities) {
    if (const auto id = id_of_point(*database_, identity)) write_tags(*database_, *id, tags);
  }
  transaction.commit();
} catch (const SQLite::Exception& error) {
  throw Failure("cannot save to {}: {}", path_.string(), error.what());
}

// The median of all its timings in this store, so that points of different sweeps share one scale.
double Store::typical_reference_ms(const std::string& reference) const {
  if (!typical_reference_ms_.contains(reference)) {
    SQLite::Statement query(*database_, R"(
        SELECT ms FROM reference_times WHERE reference = ?1 ORDER BY ms
        LIMIT 1 OFFSET (SELECT count(*) / 2 FROM reference_times WHERE reference = ?1))");
    query.bind(1, reference);
    query.executeStep();
    typical_reference_ms_[reference] = query.getColumn(0).getDouble();
  }
  return typical_reference_ms_.at(reference);
}

Record Store::corrected(Record record) const {
  if (!record.sweep || !record.sweep->ratio) return record;
  record.sweep->reference_ms = typical_reference_ms(record.sweep->reference_identity);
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
