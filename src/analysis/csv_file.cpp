#include "analysis/csv_file.hpp"

#include <algorithm>
#include <memory>

#include <csv.h>

#include "base/error.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

constexpr std::size_t most_bytes = 100'000'000;
constexpr std::size_t heading_within_bytes = 65'536;
constexpr std::size_t most_csv_rows = 1'048'576;
constexpr std::size_t longest_csv_line = heading_within_bytes;

struct Parse {
  std::vector<CsvRow> rows;
  std::vector<std::string> fields;
  std::size_t line = 0;
  bool is_whole = true;  // No quote was left open.
};

void end_field(void* text, std::size_t size, void* parse) {
  static_cast<Parse*>(parse)->fields.push_back(trimmed({static_cast<const char*>(text), size}));
}

void end_row(int /*terminator*/, void* state) {
  Parse& parse = *static_cast<Parse*>(state);
  std::vector<std::string> fields = std::exchange(parse.fields, {});
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  if (!fields.empty()) parse.rows.push_back({parse.line, std::move(fields)});
}

// The text is parsed line by line, so that each row knows where it ends.
Parse parse_with(char delimiter, std::string_view text) {
  Parse parse;
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> freed(&parser, csv_free);
  csv_set_delim(&parser, delimiter);
  while (!text.empty()) {
    std::size_t size = std::min(text.find_first_of("\r\n"), text.size() - 1) + 1;
    if (text.substr(size - 1).starts_with("\r\n")) ++size;
    if (++parse.line > most_csv_rows || size > longest_csv_line) {
      throw BadInput("line {} is above the limit of {} lines, of up to {} bytes each", parse.line,
                     most_csv_rows, longest_csv_line);
    }
    csv_parse(&parser, text.data(), size, end_field, end_row, &parse);
    text.remove_prefix(size);
  }
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  parse.is_whole = csv_fini(&parser, end_field, end_row, &parse) == 0;
  return parse;
}

}  // namespace

std::vector<CsvRow> read_csv(const std::filesystem::path& file,
                             bool (*is_key)(const std::string& title)) {
  const MappedFile mapped(file);
  const std::string_view text = without_byte_order_mark(mapped.bytes());
  if (text.size() > most_bytes) throw BadInput("{} is above the limit of 100 MB", file.string());
  if (text.find('\0') != std::string_view::npos) {
    throw BadInput("{} is not text in UTF-8: save it as \"CSV UTF-8\"", file.string());
  }
  const auto is_heading = [&](const CsvRow& row) {
    return row.fields.size() > 1 && std::ranges::any_of(row.fields, is_key);
  };
  // A title may hold a comma where fields are parted otherwise, and rarely the other way round.
  for (const char delimiter : {'\t', ';', ','}) {
    const Parse start = parse_with(delimiter, text.substr(0, heading_within_bytes));
    if (std::ranges::none_of(start.rows, is_heading)) continue;
    Parse parse = naming(file.string(), [&] { return parse_with(delimiter, text); });
    if (!parse.is_whole) {
      throw BadInput("{}: a quote is left open after line {}", file.string(),
                     parse.rows.back().line);
    }
    parse.rows.erase(parse.rows.begin(), std::ranges::find_if(parse.rows, is_heading));
    return std::move(parse.rows);
  }
  return {};
}

}  // namespace infermeter
