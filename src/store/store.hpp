#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "record/record.hpp"

namespace SQLite {
class Database;
}

namespace infermeter {

// Records in an SQLite file, which several processes may use at once. store/schema.cpp has the
// format. Opening throws BadInput, and leaves a file that is not a store untouched.
class Store {
 public:
  // Creates the file and its folder, or brings an older store up to date.
  static Store open_for_writing(const std::filesystem::path& path);
  static Store open_for_reading(const std::filesystem::path& path);

  Store(Store&& other) noexcept;
  ~Store();

  // All of them or none.
  void add(const std::vector<Record>& records);

  enum class Samples { omit, include };
  // Oldest first.
  std::vector<Record> records(Samples samples) const;

 private:
  Store(std::filesystem::path path, bool writing);

  std::filesystem::path path_;
  std::unique_ptr<SQLite::Database> database_;
};

// $INFERMETER_DB, else results.db in the XDG data folder.
std::filesystem::path default_store_path();

}  // namespace infermeter
