#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <SQLiteCpp/SQLiteCpp.h>

#include "record/history.hpp"

// The table `history`. These throw SQLite::Exception.
namespace infermeter {

// Replaces the record's row, which it has only if it was timed.
void write_history(SQLite::Database& database, std::int64_t id, const Record& record);

// The result has no repeats.
History read_history(SQLite::Database& database, const std::string& machine,
                     const std::string& scale);
std::vector<PastLevel> read_repeats(SQLite::Database& database, const std::string& point);

}  // namespace infermeter
