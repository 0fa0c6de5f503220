#include "store/schema.hpp"

#include <array>

#include <SQLiteCpp/SQLiteCpp.h>

#include "base/error.hpp"

namespace infermeter {
namespace {

constexpr int application_id = 0x696e666d;  // "infm"

// Entry n takes a store from version n, its `user_version`, to n + 1. A released entry never
// changes: add one, and a store of the old version to tests/stores.
constexpr std::array migrations{
    R"(
CREATE TABLE records (
  id INTEGER PRIMARY KEY,
  document TEXT NOT NULL  -- the record's JSON, without its samples
);
CREATE TABLE samples (
  record_id INTEGER NOT NULL REFERENCES records (id),
  round INTEGER NOT NULL,     -- an index into the document's "rounds"
  nanoseconds BLOB NOT NULL,  -- little-endian int64, one for each call
  PRIMARY KEY (record_id, round)
);)",
    R"(
ALTER TABLE records ADD COLUMN point TEXT;  -- the identity of a sweep's point
ALTER TABLE records ADD COLUMN started_at TEXT;  -- these four repeat the document, for filters
ALTER TABLE records ADD COLUMN model TEXT;
ALTER TABLE records ADD COLUMN runtime TEXT;
ALTER TABLE records ADD COLUMN status TEXT;
UPDATE records SET started_at = document ->> '$.started_at', model = document ->> '$.model.name',
                   runtime = document ->> '$.runtime.name', status = document ->> '$.status'
WHERE json_valid(document);
CREATE UNIQUE INDEX by_point ON records (point);
CREATE INDEX by_time ON records (started_at, id, model, runtime, status);
CREATE TABLE tags (
  record_id INTEGER NOT NULL REFERENCES records (id),
  tag TEXT NOT NULL,
  PRIMARY KEY (record_id, tag)
) WITHOUT ROWID;
CREATE TABLE reference_times (
  reference TEXT NOT NULL,  -- the identity of a reference network on a device
  ms REAL NOT NULL,
  record_id INTEGER NOT NULL REFERENCES records (id),
  round INTEGER NOT NULL,
  PRIMARY KEY (reference, ms, record_id, round)
) WITHOUT ROWID;)",
    R"(
CREATE TABLE visits (  -- the evidence of a sweep's point, to which later visits are added
  record_id INTEGER NOT NULL REFERENCES records (id),
  number INTEGER NOT NULL,
  document TEXT NOT NULL,  -- the visit's JSON, without its rounds, which the record has
  PRIMARY KEY (record_id, number)
);)",
    R"(
CREATE TABLE history (  -- what each record says of its machine's speed
  record_id INTEGER PRIMARY KEY REFERENCES records (id),
  machine TEXT NOT NULL,  -- each of these three digests narrows the one before
  scale TEXT NOT NULL,
  point TEXT NOT NULL,
  started_at TEXT NOT NULL,
  median_ms REAL NOT NULL,
  ratio REAL,
  probe_ms REAL,
  memory_probe_ms REAL
);
CREATE INDEX by_machine ON history (machine, started_at);
CREATE INDEX by_scale ON history (scale, started_at);
CREATE INDEX by_repeat ON history (point, started_at);)",
};
constexpr int current_version = migrations.size();

int version_of(SQLite::Database& database) {
  // One statement sees one state, even while another process creates the store.
  SQLite::Statement query(
      database,
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_application_id, pragma_user_version");
  query.executeStep();
  const int application = query.getColumn(0);
  const int version = query.getColumn(1);
  const int tables = query.getColumn(2);
  if (application == 0 && version == 0 && tables == 0) return 0;
  if (application != application_id || version < 1) {
    throw BadInput("it is another program's database");
  }
  if (version > current_version) {
    throw BadInput("a newer infermeter wrote it (format {}; this one reads up to {})", version,
                   current_version);
  }
  return version;
}

void write_version(SQLite::Database& database) {
  database.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id,
                            current_version));
}

}  // namespace

void in_transaction(SQLite::Database& database, const std::function<void()>& work) {
  SQLite::Transaction transaction(database, SQLite::TransactionBehavior::IMMEDIATE);
  work();
  transaction.commit();
  // The log is emptied unless a reader needs it. The store's file is then whole by itself, and can
  // be copied or replaced even after this process is killed.
  const int timeout_ms = database.execAndGet("PRAGMA busy_timeout");
  database.setBusyTimeout(0);
  database.tryExec("PRAGMA wal_checkpoint(TRUNCATE)");
  database.setBusyTimeout(timeout_ms);
}

void require_store(SQLite::Database& database) { version_of(database); }

void migrate(SQLite::Database& database) {
  if (version_of(database) == current_version) return;
  in_transaction(database, [&] {
    // Asked again under the lock, since another process may have been first.
    for (int version = version_of(database); version < current_version; ++version) {
      database.exec(migrations.at(version));
    }
    write_version(database);
  });
}

void require_writable(SQLite::Database& database) {
  const SQLite::Transaction rolled_back(database, SQLite::TransactionBehavior::IMMEDIATE);
  write_version(database);
}

}  // namespace infermeter
