#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <SQLiteCpp/SQLiteCpp.h>

#include "base/error.hpp"
#include "record/evidence.hpp"
#include "store/filter.hpp"

// A record's rows in the store's tables. The caller holds any transaction.
namespace infermeter {

// One record cannot be read, which says nothing about the others.
class DamagedRecord : public Failure {
 public:
  using Failure::Failure;
};

// The ids are in the order of their times. A record too damaged to be listed comes first, and
// passes any filter but tags.
std::vector<std::int64_t> select_ids(SQLite::Database& database, const Filter& filter);
std::optional<std::int64_t> id_of_point(SQLite::Database& database, const std::string& identity);

class RowReader {
 public:
  RowReader(SQLite::Database& database, bool with_samples);
  // Throws DamagedRecord, whether or not the damage is in samples that are left out.
  Record read(std::int64_t id);

 private:
  Record read_rows();

  bool with_samples_;
  SQLite::Statement document_;
  SQLite::Statement tags_;
  SQLite::Statement samples_;
};

// Adds the record, or replaces the one at `id`, whose first `stored_rounds` are kept. Returns its
// id.
std::int64_t write_rows(SQLite::Database& database, const Record& record,
                        std::optional<std::int64_t> id = {}, std::size_t stored_rounds = 0);
// The visits that the record at `id` was made of. There are none if they are absent or damaged.
std::vector<Visit> read_visits(SQLite::Database& database, std::int64_t id, const Record& record);
// Writes those from `first` on, in place of any that are there.
void write_visits(SQLite::Database& database, std::int64_t id, std::vector<Visit> visits,
                  std::size_t first);

}  // namespace infermeter
