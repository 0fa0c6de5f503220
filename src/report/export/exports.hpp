#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/figures.hpp"
#include "base/json_fwd.hpp"
#include "record/record.hpp"

// Records for other programs: as JSON, CSV, a workbook or a trace.
namespace infermeter {

// What --json prints: the schema's number, then the members of `fields`.
std::string json_document(const Json& fields);

// A point as `requested` shows it, with null for each axis that is not set.
Json json_of(const Point& point);

// The document of these records, and of the members of `more`, given to `write` piece by piece.
void write_json_results(const std::vector<Record>& records, bool with_samples, const Json& more,
                        const std::function<void(std::string_view)>& write);
std::string json_results(const std::vector<Record>& records, bool with_samples);

// RFC 4180 in UTF-8, with a row for each record.
std::string csv_results(const std::vector<Record>& records);
// The same with a row for each layer.
std::string csv_layers(const std::vector<Record>& records);

// More models than this share one sheet.
constexpr std::size_t most_sheets = 250;
constexpr std::int64_t most_xlsx_rows = 1'048'575;

// The bytes of a workbook with a sheet for each model, and one of any layers.
std::string xlsx_results(const std::vector<Record>& records);

// In Chrome's trace format, which Perfetto opens: a process for each record that has layers, with
// one typical call in it. The layers lie end to end, on a track for each device.
std::string layer_trace(const std::vector<Record>& records);

// A layer as one flat row, after the columns that tell its record from others.

std::vector<std::string> layer_headings();
// A record's layers, and then a row for what is unattributed. None if it has no layers.
std::vector<std::vector<Cell>> layer_rows(const Record& record);

}  // namespace infermeter
