#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "base/json_fwd.hpp"

namespace nlohmann {

template <typename T>
struct adl_serializer<std::optional<T>> {
  static void to_json(ordered_json& json, const std::optional<T>& value) {
    json = value ? ordered_json(*value) : ordered_json(nullptr);
  }
  static void from_json(const ordered_json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional<T>(json.get<T>());
  }
};

template <>
struct adl_serializer<std::chrono::nanoseconds> {
  static void to_json(ordered_json& json, std::chrono::nanoseconds value) { json = value.count(); }
  static void from_json(const ordered_json& json, std::chrono::nanoseconds& value) {
    value = std::chrono::nanoseconds(json.get<std::int64_t>());
  }
};

}  // namespace nlohmann

namespace infermeter {

// Bytes that are not UTF-8, as in an odd file name, become U+FFFD.
std::string json_text(const Json& json, int indent = -1);

// For text that anyone may have written. Throws BadInput if it is nested more than 100 deep, since
// copying a value recurses, and Json::exception if it is not JSON.
Json parse_json(std::string_view text);

// The members of an object that are not null, and whose keys the object `known` lacks.
Json other_fields(const Json& object, const Json& known);

// CBOR, which carries tensors and file names unchanged.
std::string json_to_bytes(const Json& json);
Json json_from_bytes(std::string_view bytes);

}  // namespace infermeter

#define INFERMETER_WRITE_FIELD(field) json[#field] = value.field;
#define INFERMETER_WRITE_IF_SET(field) \
  if (Json set = value.field; !set.empty()) json[#field] = std::move(set);
// An absent field keeps its default, so that what an earlier release stored still opens.
#define INFERMETER_READ_FIELD(field) \
  if (json.contains(#field)) json[#field].get_to(value.field);

#define INFERMETER_WRITE_FIELDS(...) \
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(INFERMETER_WRITE_FIELD, __VA_ARGS__))
#define INFERMETER_WRITE_SET_FIELDS(...) \
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(INFERMETER_WRITE_IF_SET, __VA_ARGS__))
#define INFERMETER_READ_FIELDS(...) \
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(INFERMETER_READ_FIELD, __VA_ARGS__))

// Defines a type's JSON form as an object with one key for each of the listed members.
#define INFERMETER_DEFINE_JSON(Type, ...)                                              \
  void to_json(Json& json, const Type& value) { INFERMETER_WRITE_FIELDS(__VA_ARGS__) } \
  void from_json(const Json& json, Type& value) { INFERMETER_READ_FIELDS(__VA_ARGS__) }

// The same within a type's own definition.
#define INFERMETER_JSON_FIELDS(Type, ...)                                                     \
  friend void to_json(Json& json, const Type& value) { INFERMETER_WRITE_FIELDS(__VA_ARGS__) } \
  friend void from_json(const Json& json, Type& value) { INFERMETER_READ_FIELDS(__VA_ARGS__) }
