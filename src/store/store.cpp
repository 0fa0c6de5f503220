#include "store/store.hpp"

#include <cstring>

#include <SQLiteCpp/SQLiteCpp.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "store/schema.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

constexpr int busy_timeout_ms = 30'000;

void read_samples(SQLite::Database& database, std::int64_t id, Record& record) {
  SQLite::Statement query(database, "SELECT round, nanoseconds FROM samples WHERE record_id = ?");
  query.bind(1, id);
  while (query.executeStep()) {
    std::vector<Duration>& samples = record.rounds.at(query.getColumn(0).getUInt()).samples;
    const std::string bytes = query.getColumn(1).getString();
    samples.resize(bytes.size() / sizeof(Duration));
    bytes.copy(reinterpret_cast<char*>(samples.data()), samples.size() * sizeof(Duration));
  }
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
    migrate(*database_);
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
  SQLite::Statement add_record(*database_, "INSERT INTO records (document) VALUES (?)");
  SQLite::Statement add_samples(*database_, "INSERT INTO samples VALUES (?, ?, ?)");
  for (const Record& record : records) {
    add_record.reset();
    add_record.bind(1, json_text(without_samples(record)));
    add_record.exec();
    const std::int64_t id = database_->getLastInsertRowid();
    for (std::size_t round = 0; round < record.rounds.size(); ++round) {
      const std::vector<Duration>& samples = record.rounds[round].samples;
      if (samples.empty()) continue;
      add_samples.reset();
      add_samples.bind(1, id);
      add_samples.bind(2, static_cast<int>(round));
      add_samples.bindNoCopy(3, samples.data(),
                             static_cast<int>(samples.size() * sizeof(Duration)));
      add_samples.exec();
    }
  }
  transaction.commit();
} catch (const SQLite::Exception& error) {
  throw Failure("cannot save to {}: {}", path_.string(), error.what());
}

std::vector<Record> Store::records(Samples samples) const try {
  std::vector<Record> records;
  SQLite::Statement query(*database_, "SELECT id, document FROM records ORDER BY id");
  while (query.executeStep()) {
    records.push_back(Json::parse(query.getColumn(1).getString()));
    if (samples == Samples::include) {
      read_samples(*database_, query.getColumn(0).getInt64(), records.back());
    }
  }
  return records;
} catch (const std::exception& error) {
  throw BadInput("cannot read the store {}: {}", path_.string(), error.what());
}

fs::path default_store_path() {
  if (fs::path chosen = environment_variable("INFERMETER_DB"); !chosen.empty()) return chosen;
  const fs::path data = user_folder("XDG_DATA_HOME", ".local/share");
  if (data.empty()) throw BadInput("HOME is not set: name the store with --db");
  return data / "results.db";
}

}  // namespace infermeter
