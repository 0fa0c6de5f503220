#include <algorithm>
#include <map>

#include <xlsxwriter.h>

#include "analysis/figures.hpp"
#include "analysis/settings.hpp"
#include "base/error.hpp"
#include "base/system/files.hpp"
#include "report/export/exports.hpp"
#include "report/export/xlsx_parts.hpp"

namespace infermeter {
namespace {

constexpr std::size_t most_series = 24;

lxw_col_t position_of(std::string_view column) {
  return static_cast<lxw_col_t>(std::ranges::find(columns(), column, &Figure::column) -
                                columns().begin());
}

// The rows of one model at the same settings but for the batch.
using Curves = std::map<std::string, std::vector<const Record*>>;

class Workbook {
 public:
  explicit Workbook(bool streaming) {
    lxw_workbook_options options{.constant_memory = static_cast<std::uint8_t>(streaming)};
    book_ = workbook_new_opt(file_.path().c_str(), &options);
    if (book_ == nullptr) throw Failure("cannot make a workbook");
    heading_ = workbook_add_format(book_);
    format_set_bold(heading_);
  }

  void add_sheet(const std::string& title, const Curves& all_series, bool with_chart) {
    const std::string name = names_.add(title);
    std::vector<std::string> headings;
    for (const Figure* column : columns()) headings.emplace_back(column->column);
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
      chart_series_set_name(series,
                            xlsx_text(label.starts_with('=') ? " " + label : label).c_str());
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
        if (row % most_xlsx_rows == 0) sheet = start_sheet(names_.add("layers"), layer_headings());
        write_row(sheet, row++ % most_xlsx_rows + 1, cells);
      }
    }
  }

  // libxlsxwriter builds each part in a temporary file, and does not check its writes to those.
  std::string finish() {
    const bool has_all_rows = std::ranges::none_of(sheets_, [](const lxw_worksheet* sheet) {
      FILE* rows = sheet->optimize_tmpfile;
      return rows != nullptr && (std::fflush(rows) != 0 || std::ferror(rows) != 0);
    });
    require(workbook_close(book_));
    if (!has_all_rows || !is_whole_workbook(file_.path())) {
      throw Failure(
          "cannot write the workbook: the temporary folder is full, or `ulimit -f` is too low");
    }
    return std::string(MappedFile(file_.path()).bytes());
  }

 private:
  static void require(lxw_error error) {
    if (error != LXW_NO_ERROR) throw Failure("cannot write the workbook: {}", lxw_strerror(error));
  }

  lxw_worksheet* start_sheet(const std::string& name, const std::vector<std::string>& headings) {
    lxw_worksheet* sheet = workbook_add_worksheet(book_, name.c_str());
    if (sheet == nullptr) throw Failure("cannot make a sheet named '{}'", name);
    sheets_.push_back(sheet);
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
        require(worksheet_write_string(sheet, row, at, xlsx_text(*text).c_str(), nullptr));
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
  SheetNames names_;
  std::vector<lxw_worksheet*> sheets_;
};

}  // namespace

std::string xlsx_results(const std::vector<Record>& records) {
  const VaryingSettings settings(records);
  std::vector<std::string> models;
  std::map<std::string, Curves> by_model;
  for (std::size_t i = 0; i < records.size(); ++i) {
    const std::string& model = settings.rows[i][0];
    if (!by_model.contains(model)) models.push_back(model);
    const std::string label = settings.label(i, {"model", "batch"});
    by_model[model][label.empty() ? "median" : label].push_back(&records[i]);
  }
  const bool one_sheet = models.size() > most_sheets;
  Workbook book(one_sheet);
  if (one_sheet) {
    Curves all;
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
