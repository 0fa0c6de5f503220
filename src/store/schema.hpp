#pragma once

namespace SQLite {
class Database;
}

namespace infermeter {

// Takes the write lock at once: a reader that upgrades later gets no busy timeout.
class WriteTransaction {
 public:
  explicit WriteTransaction(SQLite::Database& database);
  WriteTransaction(const WriteTransaction&) = delete;
  WriteTransaction& operator=(const WriteTransaction&) = delete;
  ~WriteTransaction();

  void commit();

 private:
  SQLite::Database& database_;
  bool committed_ = false;
};

// Throws BadInput unless the database is empty, or a store that this release can read.
void require_store(SQLite::Database& database);

// Brings an empty database or an older store to the current version. Refuses anything else.
void migrate(SQLite::Database& database);

// Fails now where saving would fail after the measurement.
void require_writable(SQLite::Database& database);

}  // namespace infermeter
