#include "store/connection.hpp"

#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

#include <SQLiteCpp/Backup.h>
#include <SQLiteCpp/SQLiteCpp.h>
#include <sqlite3.h>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "store/schema.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

constexpr int busy_timeout_ms = 120'000;
// A migration needs the file to itself, and another reader may never let go.
constexpr int migration_timeout_ms = 1'000;
// SQLite keeps the index of a write-ahead log in a file of this size, for readers too.
constexpr std::uintmax_t log_index_bytes = 32'768;

std::uintmax_t largest_file_bytes() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

// A write-ahead log needs shared memory, so two hosts that used one would damage the store.
bool is_on_network(const fs::path& file) {
  // The last five are those of Ceph, CIFS, SMB2, Lustre and GPFS.
  constexpr auto types = std::to_array<std::uint32_t>(
      {NFS_SUPER_MAGIC, AFS_FS_MAGIC, 0x00c36400, 0xff534d42, 0xfe534d42, 0x0bd00bd0, 0x47504653});
  struct statfs system {};
  return statfs(file.c_str(), &system) == 0 &&
         std::ranges::count(types, static_cast<std::uint32_t>(system.f_type)) > 0;
}

// This needs the file to itself, unless the store has the log already.
void start_log(SQLite::Database& database, Duration timeout) {
  using namespace std::chrono_literals;
  Clock& clock = system_clock();
  const Duration start = clock.now();
  bool has_told = false;
  // SQLite would not wait if two processes tried this at once, so the waiting is done here.
  database.setBusyTimeout(0);
  while (database.tryExec("PRAGMA journal_mode = WAL") == SQLITE_BUSY) {
    if (clock.now() > start + timeout)
      throw SQLite::Exception("another program is in the middle of reading it", SQLITE_BUSY);
    if (clock.now() > start + 5s && !std::exchange(has_told, true))
      fmt::print(stderr, "note: waiting for another program to close its cursor on the store\n");
    clock.sleep_until(clock.now() + 10ms);
  }
  database.setBusyTimeout(static_cast<int>(to_ms(timeout)));
}

// The log could take what the store's own file never can.
void keep_within_file_limit(SQLite::Database& database) {
  if (largest_file_bytes() == RLIM_INFINITY) return;
  const std::uintmax_t page_bytes = database.execAndGet("PRAGMA page_size").getUInt();
  database.exec(fmt::format("PRAGMA max_page_count = {}", largest_file_bytes() / page_bytes));
}

// Whether the file has all the records, and SQLite could not make and remove its own beside it.
bool must_be_read_alone(const fs::path& file) {
  std::error_code absent;
  if (exists(fs::path(file) += "-shm") || exists(fs::path(file) += "-journal")) return false;
  if (file_size(fs::path(file) += "-wal", absent) > 0 && !absent) return false;
  return is_write_protected(file) || is_write_protected(file.parent_path()) ||
         std::min(largest_file_bytes(), space(file).free) < log_index_bytes;
}

std::string immutable_uri(const fs::path& file) {
  std::string uri = "file:";
  for (const unsigned char c : file.string()) uri += fmt::format("%{:02x}", c);
  return uri + "?immutable=1";
}

std::unique_ptr<SQLite::Database> temporary_copy(SQLite::Database& database) {
  auto copy = std::make_unique<SQLite::Database>("", SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
  if (SQLite::Backup(*copy, database).executeStep() != SQLITE_DONE) throw BadInput("it is locked");
  return copy;
}

}  // namespace

std::unique_ptr<SQLite::Database> connect_for_writing(const fs::path& file, Duration timeout) {
  if (is_write_protected(file)) throw BadInput("it is read-only");
  create_directories(file.parent_path());
  auto database = std::make_unique<SQLite::Database>(file.string(),
                                                     SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE,
                                                     static_cast<int>(to_ms(timeout)));
  require_store(*database);
  if (!is_on_network(file)) start_log(*database, timeout);
  keep_within_file_limit(*database);
  migrate(*database);
  require_writable(*database);
  return database;
}

std::unique_ptr<SQLite::Database> connect_for_reading(const fs::path& file) {
  // A reader too may have to roll back a write that was cut off, or to migrate.
  auto database = must_be_read_alone(canonical(file))
                      ? std::make_unique<SQLite::Database>(immutable_uri(file),
                                                           SQLite::OPEN_READONLY | SQLite::OPEN_URI)
                      : std::make_unique<SQLite::Database>(file.string(), SQLite::OPEN_READWRITE,
                                                           busy_timeout_ms);
  require_store(*database);
  try {
    database->setBusyTimeout(migration_timeout_ms);
    migrate(*database);
    database->setBusyTimeout(busy_timeout_ms);
  } catch (const SQLite::Exception& error) {
    if (error.getErrorCode() != SQLITE_READONLY && error.getErrorCode() != SQLITE_BUSY) throw;
    database = temporary_copy(*database);
    migrate(*database);
  }
  return database;
}

}  // namespace infermeter
