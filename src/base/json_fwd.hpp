#pragma once

#include <nlohmann/json_fwd.hpp>

namespace infermeter {
using Json = nlohmann::ordered_json;
}

// Declares a type's JSON form without the library's heavy header; base/json.hpp defines it.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define INFERMETER_DECLARE_JSON(Type)          \
  void to_json(Json& json, const Type& value); \
  void from_json(const Json& json, Type& value)
// NOLINTEND(bugprone-macro-parentheses)
