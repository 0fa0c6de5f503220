#pragma once

#include <filesystem>
#include <memory>

#include "base/clock.hpp"

namespace SQLite {
class Database;
}

// Connections to a store's file, at the current format. Both functions throw BadInput,
// SQLite::Exception or filesystem_error, and leave a file that is not a store untouched.
namespace infermeter {

// Creates the file and its folder. The store gets a write-ahead log, so that no reader can hold up
// a writer. `timeout` is how long each step waits for another program's lock.
std::unique_ptr<SQLite::Database> connect_for_writing(const std::filesystem::path& file,
                                                      Duration timeout);

// Works on a write-protected store too, and on a full disk.
std::unique_ptr<SQLite::Database> connect_for_reading(const std::filesystem::path& file);

}  // namespace infermeter
