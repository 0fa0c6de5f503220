#pragma once

#include <string>
#include <vector>

#include "analysis/stored_comparison.hpp"
#include "record/figure.hpp"
#include "record/record.hpp"
#include "report/table.hpp"
#include "stats/interval.hpp"

// What the commands print for people: details, tables, histograms and problems.
namespace infermeter {

constexpr std::size_t most_rows_in_grid = 100;

// One record in detail, or several as a table, with ratios and verdicts where they have them. Of a
// large sweep, a terminal gets the fastest and the slowest points.
std::string format_results(const std::vector<Record>& records, Markup markup);

// A line for each stored record, with a column for the figure that sorted them, which may be null.
std::string format_listing(const std::vector<Record>& records, Markup markup,
                           const Figure* sorted_by);

// As "agree with onnxruntime 1.32.0, cpu, fp32 within 2.1e-07".
std::string describe_check(const OutputCheck& check);

// A table of the twins of a comparison, after a blank line. Empty if there are none.
std::string format_twins(const std::vector<Record>& records, Markup markup);

// Each bar has a line, and the tail shares the last, so that a slow call cannot flatten the rest.
std::string format_histogram(const std::vector<double>& samples_ms);

// The same in one short line of block characters.
std::string format_sparkline(const std::vector<double>& samples_ms);

// The lines that the passes add to one record's details.
std::vector<Row> describe_passes(const Record& record);

// A table for each pass that any of the records has had. Ratios are shown only if the records were
// `compared` by turns.
std::string format_passes(const std::vector<Record>& records, Markup markup, bool compared = false);

// The errors, a line each, and a line for each kind of warning.
std::string format_problems(const std::vector<Record>& records);

// Says in Markdown whether the gates passed, with the lines of their findings and an empty one.
std::string format_verdict(stats::GateResult worst, const std::string& findings);

// The positions of the records that have each warning, by its code.
std::map<std::string, std::vector<std::size_t>> records_by_warning(
    const std::vector<Record>& records);

// A row for each inference, after its own cells under `titles`.
std::string format_usb(const std::string& caption, const Row& titles,
                       const std::vector<std::pair<Row, UsbInference>>& inferences, Markup markup);

// These give a table of the records that have such figures, after an empty line.
std::string format_model_usb(const std::vector<Record>& records, Markup markup);
std::string format_layer_usb(const std::vector<Record>& records, Markup markup);

std::string format_stored_comparison(const StoredComparison& comparison, Markup markup);

}  // namespace infermeter
