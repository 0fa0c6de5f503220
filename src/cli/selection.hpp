#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "analysis/accuracy.hpp"
#include "cli/command_line.hpp"
#include "store/store.hpp"

// How the commands that read the store choose their records.
namespace infermeter::cli {

// --model, --runtime, --status, --tag, --since, --until and --last.
void declare_filter(CommandLine& line, Filter& filter);

// --accuracy and --accuracy-column.
struct AccuracyOptions {
  std::optional<std::string> file;
  std::optional<std::string> column;

  void declare(CommandLine& line);
  // These throw BadInput. The second notes the records that the table lacks.
  std::optional<AccuracyTable> read() const;
  void check_join(const std::vector<Record>& records, const AccuracyTable& table) const;
};

// How many records pass. None if there is no store, which is not created.
std::int64_t count_stored(const std::filesystem::path& store, const Filter& filter);
std::string why_none_pass(const std::filesystem::path& store);

// Throws BadInput unless `files` is one file that can be written, and some records pass. Returns
// how many do.
std::int64_t require_exportable(const Arguments& files, const std::vector<std::string>& extensions,
                                const std::filesystem::path& store, const Filter& filter);
// Reads the records that pass. Throws BadInput if all of them are damaged.
std::vector<Record> read_exportable(const std::filesystem::path& store, const Filter& filter,
                                    bool with_samples);
// Writes the file atomically, and says so.
void deliver(const std::string& file, std::string_view bytes, std::size_t records, bool json);

}  // namespace infermeter::cli
