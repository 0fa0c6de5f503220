#include "report/table.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace infermeter {
namespace {

constexpr std::size_t line_width = 100;
// Text wraps beside its row only if it has this much room.
constexpr std::size_t narrowest_text = 36;

// fmt knows how many columns each character takes, and tells it by how much it pads.
std::size_t width_of(const std::string& text) {
  return 3 * text.size() - fmt::formatted_size("{:<{}}", text, 2 * text.size());
}

std::size_t size_of_first(const std::string& text, std::size_t characters) {
  return fmt::formatted_size("{:.{}}", text, characters);
}

// The text breaks at spaces, and a word that is longer than a line stays whole.
Row wrapped(const std::string& text, std::size_t width) {
  if (width_of(text) <= width) return {text};
  Row lines{""};
  for (const std::string& word : split(text, ' ')) {
    if (!lines.back().empty() && width_of(lines.back()) + 1 + width_of(word) > width)
      lines.emplace_back();
    lines.back() += (lines.back().empty() ? "" : " ") + word;
  }
  return lines;
}

std::string end_of(std::string name, std::size_t width) {
  if (width_of(name) <= width) return name;
  name.erase(0, size_of_first(name, (width_of(name) - width) / 2));
  while (width_of(name) >= width) name.erase(0, std::max<std::size_t>(size_of_first(name, 1), 1));
  return "…" + name;
}

bool is_right(char alignment) { return alignment == 'r' || alignment == 'o'; }

class Table {
 public:
  Table(std::vector<Row> rows, std::string alignment, std::string_view indent)
      : rows_(std::move(rows)), alignment_(std::move(alignment)), indent_(indent) {
    std::size_t columns = 0;
    for (const Row& row : rows_) columns = std::max(columns, row.size());
    alignment_.resize(columns, 'l');
    for (Row& row : rows_) {
      row.resize(columns);
      std::ranges::transform(row, row.begin(), one_line);
    }
  }

  std::string format() {
    if (alignment_.empty()) return "";
    for (std::size_t column = alignment_.size() - 1; column > 0 && rows_.size() > 1 && excess() > 0;
         --column) {
      const auto is_blank = [&](const Row& row) {
        return row[column].empty() || row[column] == "-";
      };
      if (std::all_of(rows_.begin() + 1, rows_.end(), is_blank)) erase(column);
    }
    cut_names(32);
    for (const char optional : {'o', 'b'}) {
      while (excess() > 0 && contains(alignment_, {&optional, 1}))
        erase(alignment_.rfind(optional));
    }
    cut_names(20);
    const std::size_t last = alignment_.size() - 1;
    const bool fits = start_of(is_right(alignment_[last]) ? last + 1 : last) <= line_width + 2;
    return fits || last < 3 ? lines() : in_parts();
  }

 private:
  std::size_t width_at(std::size_t column) const {
    std::size_t width = 0;
    for (const Row& row : rows_) width = std::max(width, width_of(row[column]));
    return width;
  }

  std::size_t start_of(std::size_t column) const {
    std::size_t start = indent_.size();
    for (std::size_t i = 0; i < column; ++i) start += width_at(i) + 2;
    return start;
  }

  std::size_t excess() const {
    return std::max(start_of(alignment_.size()) - 2, line_width) - line_width;
  }

  void erase(std::size_t column) {
    alignment_.erase(column, 1);
    for (Row& row : rows_) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
  }

  // The end of a long name is what tells it from its neighbours.
  void cut_names(std::size_t narrowest) {
    for (std::size_t column = 0; column < alignment_.size(); ++column) {
      if (alignment_[column] != 'n') continue;
      const std::size_t width = std::max(width_at(column), narrowest + excess()) - excess();
      for (Row& row : rows_) row[column] = end_of(row[column], width);
    }
  }

  // A last cell that has too little room beside its row goes under it. If even its title has too
  // little, each cell begins with the title.
  std::string lines() const {
    const std::size_t last = alignment_.size() - 1;
    std::vector<std::size_t> widths;
    for (std::size_t i = 0; i <= last; ++i) widths.push_back(width_at(i));
    const std::size_t start = start_of(last);
    std::string text;
    for (const Row& row : rows_) {
      std::string line = indent_;
      for (std::size_t i = 0; i < last + (is_right(alignment_[last]) ? 1 : 0); ++i)
        line += is_right(alignment_[i]) ? fmt::format("{:>{}}  ", row[i], widths[i])
                                        : fmt::format("{:<{}}  ", row[i], widths[i]);
      std::string rest = is_right(alignment_[last]) ? "" : row[last];
      if (!rest.empty() && rows_.size() > 1 && start + width_of(rows_[0][last]) > line_width)
        rest = &row == rows_.data() ? "" : fmt::format("{}: {}", rows_[0][last], rest);
      const bool is_under =
          start + std::min(width_of(rest), narrowest_text) > line_width && !rest.empty();
      const std::size_t margin = is_under ? indent_.size() + 4 : std::min(start, line_width);
      if (is_under) line = trimmed_right(line) + "\n" + std::string(margin, ' ');
      text += trimmed_right(line + join(wrapped(rest, line_width - margin),
                                        "\n" + std::string(margin, ' '))) +
              "\n";
    }
    return text;
  }

  static std::string trimmed_right(std::string line) {
    return line.erase(line.find_last_not_of(' ') + 1);
  }

  // A figure stays beside its interval, and a last column of text always fits, since it wraps.
  bool fits_beside(const Table& part, std::size_t column) const {
    const bool is_last = column + 1 == alignment_.size();
    if (is_last && !is_right(alignment_[column])) return true;
    const bool has_interval = !is_last && rows_[0][column + 1].ends_with("interval");
    const std::size_t width = width_at(column) + (has_interval ? width_at(column + 1) + 2 : 0);
    return part.start_of(part.alignment_.size()) + width <= line_width;
  }

  // Each part repeats the columns that tell the rows apart. If those are wide, it repeats only the
  // first, after a number.
  std::string in_parts() const {
    const std::size_t first_figure = std::min(alignment_.find('r'), alignment_.size() - 1);
    const bool is_numbered = first_figure == 0 || start_of(first_figure) > line_width / 2;
    const std::size_t repeated = is_numbered ? 1 : first_figure;
    Row parts;
    for (std::size_t next = repeated; next < alignment_.size();) {
      Table part({}, "", indent_);
      part.alignment_ = (is_numbered ? "r" : "") + alignment_.substr(0, repeated);
      for (const Row& row : rows_) {
        Row cells(row.begin(), row.begin() + static_cast<std::ptrdiff_t>(repeated));
        if (is_numbered)
          cells.insert(cells.begin(), part.rows_.empty() ? "#" : std::to_string(part.rows_.size()));
        part.rows_.push_back(std::move(cells));
      }
      do {
        part.alignment_ += alignment_[next];
        for (std::size_t i = 0; i < rows_.size(); ++i) part.rows_[i].push_back(rows_[i][next]);
      } while (++next < alignment_.size() && fits_beside(part, next));
      parts.push_back(part.lines());
    }
    return join(parts, "\n");
  }

  std::vector<Row> rows_;
  std::string alignment_;
  std::string indent_;
};

std::string format_markdown(const std::vector<Row>& rows, std::string_view alignment) {
  std::string text;
  for (const Row& row : rows) {
    Row cells(rows[0].size());
    std::ranges::transform(row, cells.begin(), as_markdown_text);
    text += fmt::format("| {} |\n", join(cells, " | "));
    if (&row != rows.data()) continue;
    for (std::size_t i = 0; i < row.size(); ++i)
      text += i < alignment.size() && is_right(alignment[i]) ? "|--:" : "|---";
    text += "|\n";
  }
  return text;
}

}  // namespace

// An underscore within a word, and a colon within one or before a space, mean nothing in Markdown.
std::string as_markdown_text(const std::string& text) {
  const auto is_in_word = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_inner = text.compare(i, 2, ": ") == 0 || ((text[i] == '_' || text[i] == ':') &&
                                                            is_in_word(i - 1) && is_in_word(i + 1));
    if (!is_inner && contains("\\`*_[]<>|&~#@$!:", {&text[i], 1})) escaped += '\\';
    escaped += text[i];
  }
  return one_line(escaped);
}

std::string format_captioned(const std::string& caption, const std::vector<Row>& rows,
                             const std::string& alignment, Markup markup) {
  const std::string gap = caption.empty() ? "" : "\n\n";
  if (markup == Markup::markdown)
    return as_markdown_text(caption) + gap + format_markdown(rows, alignment);
  return join(wrapped(caption, line_width), "\n") + gap + format_table(rows, alignment);
}

std::string format_table(std::vector<Row> rows, std::string alignment, std::string_view indent) {
  return Table(std::move(rows), std::move(alignment), indent).format();
}

}  // namespace infermeter
