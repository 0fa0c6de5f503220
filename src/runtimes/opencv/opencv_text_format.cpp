#include "runtimes/opencv/opencv_text_format.hpp"

#include <algorithm>

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "base/error.hpp"

namespace infermeter::opencv {
namespace {

using google::protobuf::io::Tokenizer;

class TextParser : google::protobuf::io::ErrorCollector {
 public:
  explicit TextParser(std::string_view text)
      : stream_(text.data(), static_cast<int>(text.size())), tokens_(&stream_, this) {
    tokens_.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
    tokens_.set_allow_f_after_float(true);
    tokens_.Next();
  }

  // The end of the file is the token with no text.
  std::vector<TextField> fields_until(std::string_view end, int depth) {
    constexpr int deepest = 64;
    std::vector<TextField> fields;
    while (!take(end)) {
      if (tokens_.current().type != Tokenizer::TYPE_IDENTIFIER || depth > deepest) refuse();
      const TextField field{tokens_.current().text, tokens_.current().line + 1};
      tokens_.Next();
      take(":");
      if (take("[")) {
        for (; !take("]"); take(",")) fields.push_back(with_value(field, depth));
      } else {
        fields.push_back(with_value(field, depth));
      }
      if (!take(";")) take(",");
    }
    return fields;
  }

 private:
  // A malformed token reaches the parser all the same, or OpenCV's after it.
  void AddError(int /*line*/, int /*column*/, const std::string& /*message*/) override {}

  [[noreturn]] void refuse() {
    throw Failure("its prototxt is damaged at line {}", tokens_.current().line + 1);
  }

  bool take(std::string_view text) {
    if (tokens_.current().text != text) return false;
    tokens_.Next();
    return true;
  }

  TextField with_value(TextField field, int depth) {
    if (const bool is_brace = take("{"); is_brace || take("<")) {
      field.fields = fields_until(is_brace ? "}" : ">", depth + 1);
      return field;
    }
    for (; tokens_.current().type == Tokenizer::TYPE_STRING; tokens_.Next()) {
      field.literal += tokens_.current().text;
      Tokenizer::ParseStringAppend(tokens_.current().text, &field.value);
    }
    if (!field.literal.empty()) return field;
    if (take("-")) field.literal = "-";
    const Tokenizer::TokenType type = tokens_.current().type;
    if (type == Tokenizer::TYPE_END || type == Tokenizer::TYPE_SYMBOL) refuse();
    field.value = field.literal += tokens_.current().text;
    tokens_.Next();
    return field;
  }

  google::protobuf::io::ArrayInputStream stream_;
  Tokenizer tokens_;
};

}  // namespace

TextField TextField::of_text(std::string name, const std::string& value) {
  std::string literal;
  for (const unsigned char letter : value) literal += fmt::format("\\{:03o}", letter);
  return {.name = std::move(name), .literal = '"' + literal + '"', .value = value};
}

std::string TextField::value_of(std::string_view field) const {
  const auto found = std::ranges::find(fields, field, &TextField::name);
  return found == fields.end() ? "" : found->value;
}

std::vector<TextField> parse_fields(std::string_view text) {
  return TextParser(text).fields_until("", 0);
}

std::string print_fields(const std::vector<TextField>& fields) {
  std::string text;
  for (const TextField& field : fields) {
    text += field.literal.empty()
                ? fmt::format("{} {{\n{}}}\n", field.name, print_fields(field.fields))
                : fmt::format("{}: {}\n", field.name, field.literal);
  }
  return text;
}

}  // namespace infermeter::opencv
