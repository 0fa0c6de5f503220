#include "report/xlsx_export.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <xlsxwriter.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "report/columns.hpp"
#include "report/layer_columns.hpp"
#include "report/settings.hpp"

namespace infermeter {
namespace {

constexpr std::size_t most_series = 24;
constexpr std::size_t longest_cell = 32767;

// At most so many bytes, without cutting a character. Excel counts characters, which are fewer.
std::string shortened(const std::string& text, std::size_t bytes) {
  while (bytes < text.size() && (static_cast<unsigned char>(text[bytes]) & 0xc0U) == 0x80) --bytes;
  return text.substr(0, bytes);
}

// libxlsxwriter copies text like <r>...</r> into the file as markup.
std::string as_cell_text(const std::string& text) {
  return shortened(text, longest_cell - 1) + (text.starts_with("<r>") ? " " : "");
}

lxw_col_t position_of(std::string_view column) {
  return static_cast<lxw_col_t>(&column_named(column) - columns().data());
}

// The rows of one model at the same settings but for the batch.
using Series = std::map<std::string, std::vector<const Record*>>;

class Workbook {
 public:
  explicit Workbook(bool streaming) {
    lxw_workbook_options options{.constant_memory = static_cast<std::uint8_t>(streaming)};
    book_ = workbook_new_opt(file_.path().c_str(), &options);
    if (book_ == nullptr) throw Failure("cannot make a workbook");
    heading_ = workbook_add_format(book_);
    format_set_bold(heading_);
  }

  void add_sheet(const std::string& title, const Series& all_series, bool with_chart) {
    const std::string name = sheet_name(title);
    std::vector<std::string> headings;
    for (const Column& column : columns()) headings.emplace_back(column.name);
    lxw_worksheet* sheet = start_sheet(name, headings);
    lxw_chart* chart = nullptr;
    std::size_t charted = 0;
    lxw_row_t row = 0;
    for (const auto& [label, records] : all_series) {
      const lxw_row_t first = row + 1;
      for (const Record* record : records) write_row(sheet, ++row, cells_of(*record));
      if (!with_chart || ++charted > most_series) continue;
      if (chart == nullptr) chart = add_chart(all_series.size());
      lxw_chart_series* series = chart_add_series(chart, nullptr, nullptr);
      // A name that starts with = would be read as a formula.
      chart_series_set_name(series, (label.starts_with('=') ? " " + label : label).c_str());
      const lxw_col_t x = position_of("batch");
      const lxw_col_t y = position_of("median_ms");
      chart_series_set_categories(series, name.c_str(), first, x, row, x);
      chart_series_set_values(series, name.c_str(), first, y, row, y);
    }
    if (chart != nullptr) require(worksheet_insert_chart(sheet, row + 2, 0, chart));
    worksheet_autofilter(sheet, 0, 0, row, static_cast<lxw_col_t>(columns().size() - 1));
  }

  // More rows than a sheet holds go on in another.
  void add_layers(const std::vector<Record>& records) {
    lxw_worksheet* sheet = nullptr;
    lxw_row_t row = 0;
    for (const Record& record : records) {
      for (const std::vector<Cell>& cells : layer_rows(record)) {
        if (row % most_xlsx_rows == 0) sheet = start_sheet(sheet_name("layers"), layer_headings());
        write_row(sheet, row++ % most_xlsx_rows + 1, cells);
      }
    }
  }

  std::string finish() {
    require(workbook_close(book_));
    return std::string(MappedFile(file_.path()).bytes());
  }

 private:
  static void require(lxw_error error) {
    if (error != LXW_NO_ERROR) throw Failure("cannot write the workbook: {}", lxw_strerror(error));
  }

  // Excel's rules: 31 characters, none of []:*?/\, unique in any letter case, and not "History".
  std::string sheet_name(const std::string& title) {
    std::string base = one_line(title);
    std::ranges::replace_if(
        base,
        [](char c) {
          return contains("[]:*?/\\'!", {&c, 1});
        },
        '_');
    std::string name = shortened(base, LXW_SHEETNAME_MAX);
    for (int number = 2; !names_.insert(lower_case(name)).second; ++number) {
      const std::string suffix = fmt::format(" ({})", number);
      name = shortened(base, LXW_SHEETNAME_MAX - suffix.size()) + suffix;
    }
    return name;
  }

  lxw_worksheet* start_sheet(const std::string& name, const std::vector<std::string>& headings) {
    lxw_worksheet* sheet = workbook_add_worksheet(book_, name.c_str());
    if (sheet == nullptr) throw Failure("cannot make a sheet named '{}'", name);
    lxw_col_t at = 0;
    for (const std::string& heading : headings) {
      const double width =
          at == 0 ? 26 : static_cast<double>(std::max<std::size_t>(heading.size(), 8) + 4);
      worksheet_set_column(sheet, at, at, width, nullptr);
      require(worksheet_write_string(sheet, 0, at++, heading.c_str(), heading_));
    }
    worksheet_freeze_panes(sheet, 1, 1);
    return sheet;
  }

  static void write_row(lxw_worksheet* sheet, lxw_row_t row, const std::vector<Cell>& cells) {
    lxw_col_t at = 0;
    for (const Cell& cell : cells) {
      if (const auto* number = std::get_if<double>(&cell)) {
        require(worksheet_write_number(sheet, row, at, *number, nullptr));
      } else if (const auto* text = std::get_if<std::string>(&cell)) {
        require(worksheet_write_string(sheet, row, at, as_cell_text(*text).c_str(), nullptr));
      }
      ++at;
    }
  }

  lxw_chart* add_chart(std::size_t series) {
    lxw_chart* chart = workbook_add_chart(book_, LXW_CHART_SCATTER_STRAIGHT_WITH_MARKERS);
    const std::string part =
        series > most_series ? fmt::format(" ({} of {} series)", most_series, series) : "";
    chart_title_set_name(chart, ("Latency against batch size" + part).c_str());
    chart_axis_set_name(chart->x_axis, "batch");
    chart_axis_set_name(chart->y_axis, "median latency (ms)");
    chart_legend_set_position(chart, LXW_CHART_LEGEND_BOTTOM);
    return chart;
  }

  MemoryFile file_;
  lxw_workbook* book_;
  lxw_format* heading_;
  std::set<std::string> names_{"history", ""};
};

}  // namespace

std::string xlsx_results(const std::vector<Record>& records) {
  const VaryingSettings settings(records);
  std::vector<std::string> models;
  std::map<std::string, Series> by_model;
  for (std::size_t i = 0; i < records.size(); ++i) {
    const std::string& model = settings.rows[i][0];
    if (!by_model.contains(model)) models.push_back(model);
    const std::string label = settings.label_without(i, {"model", "batch"});
    by_model[model][label.empty() ? "median" : label].push_back(&records[i]);
  }
  const bool one_sheet = models.size() > most_sheets;
  Workbook book(one_sheet);
  if (one_sheet) {
    Series all;
    for (const Record& record : records) all[""].push_back(&record);
    book.add_sheet("results", all, false);
    models.clear();
  }
  for (const std::string& model : models) {
    for (auto& [label, series] : by_model[model])
      std::ranges::stable_sort(series, {}, &Record::batch);
    book.add_sheet(model, by_model[model], true);
  }
  book.add_layers(records);
  return book.finish();
}

}  // namespace infermeter
