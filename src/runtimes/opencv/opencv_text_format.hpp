#pragma once

#include <string>
#include <string_view>
#include <vector>

// This reads and writes protobuf's text format without a schema.
namespace infermeter::opencv {

struct TextField {
  std::string name;
  int line = 0;
  std::string literal;  // It is kept as written, and is empty if the field is a message.
  std::string value;    // This is the literal without its quotes and escapes.
  std::vector<TextField> fields;

  static TextField of_text(std::string name, const std::string& value);
  // Returns the value of the first such field, or "".
  std::string value_of(std::string_view field) const;
};

// A list becomes one field for each entry. Throws Failure.
std::vector<TextField> parse_fields(std::string_view text);
std::string print_fields(const std::vector<TextField>& fields);

}  // namespace infermeter::opencv
