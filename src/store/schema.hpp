#pragma once

#include <functional>

namespace SQLite {
class Database;
}

namespace infermeter {

// Does the work in one transaction. It takes the write lock at once, since a reader that upgrades
// later gets no busy timeout.
void in_transaction(SQLite::Database& database, const std::function<void()>& work);

// Throws BadInput unless the database is empty, or a store that this release can read.
void require_store(SQLite::Database& database);

// Brings an empty database or an older store to the current version. Refuses anything else.
void migrate(SQLite::Database& database);

// Fails now where saving would fail after the measurement.
void require_writable(SQLite::Database& database);

}  // namespace infermeter
