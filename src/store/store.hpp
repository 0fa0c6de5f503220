#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "base/error.hpp"
#include "record/evidence.hpp"
#include "record/history.hpp"
#include "store/filter.hpp"

namespace SQLite {
class Database;
}

namespace infermeter {

class RowReader;

// Another program kept its lock on the store for too long.
class StoreHeld : public Failure {
 public:
  using Failure::Failure;
};

// Records in an SQLite file, which several processes may use at once. store/schema.cpp has the
// format. Opening throws BadInput or StoreHeld, and leaves a file that is not a store untouched. A
// damaged record counts as absent, and is named once on standard error.
class Store {
 public:
  // Creates the file and its folder, or brings an older store up to date.
  static Store open_for_writing(const std::filesystem::path& path,
                                Duration timeout = std::chrono::minutes(2));
  static Store open_for_reading(const std::filesystem::path& path);

  Store(Store&& other) noexcept;
  ~Store();

  const std::filesystem::path& path() const { return path_; }

  // Adds all of the records or none.
  void add(const std::vector<Record>& records);

  enum class Samples { omit, include };
  // The oldest records come first, and those that wait beside the store come last.
  std::vector<Record> records(Samples samples, const Filter& filter = {}) const;
  std::int64_t count(const Filter& filter) const;
  // Whether any read has met a damaged record.
  bool has_skipped() const { return !skipped_.empty(); }

  // What the store knows of the machine of a record that it lacks, with the repeats of its point.
  History history_for(const Record& record) const;

  // A sweep keeps one record for each point, under its identity.
  std::optional<Record> point(const std::string& identity, Samples samples) const;
  // Returns that record without what the machine's history adds, which is quicker.
  std::optional<Record> standing(const std::string& identity,
                                 Samples samples = Samples::omit) const;
  // Replaces that record in one transaction. `update` gets it with its samples, and the visits that
  // it was made of, to which it may only append. Tags are added to those that the record has.
  using Update = std::function<Record(std::optional<Record> stored, Evidence& evidence)>;
  Record update_point(const std::string& identity, const Update& update);

 private:
  // With a timeout, the store is opened for writing.
  Store(std::filesystem::path path, std::optional<Duration> timeout);
  std::optional<Record> read_or_skip(RowReader& reader, std::int64_t id) const;
  std::optional<double> typical_reference_ms(const std::string& reference) const;
  Record with_history(Record record) const;

  std::filesystem::path path_;
  std::unique_ptr<SQLite::Database> database_;
  mutable std::set<std::int64_t> skipped_;
  mutable std::map<std::string, double> typical_reference_ms_;
  mutable std::map<std::string, History> histories_;  // The key is a scale.
};

// $INFERMETER_DB, else results.db in the XDG data folder.
std::filesystem::path default_store_path();

}  // namespace infermeter
