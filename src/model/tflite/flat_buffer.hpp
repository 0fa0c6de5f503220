#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tflite_generated.h"

// These functions are inline, so that a runtime's module can use them without the readers.
namespace infermeter::tflite_format {

inline bool is_whole(std::string_view bytes) {
  constexpr flatbuffers::uoffset_t most_tables = 5'000'000;
  flatbuffers::Verifier verifier(
      reinterpret_cast<const std::uint8_t*>(bytes.data()),
      std::min<std::size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1), 64, most_tables);
  return schema::VerifyModelBuffer(verifier);
}

// The format leaves an empty list out.
template <typename T>
auto items(const flatbuffers::Vector<T>* list) {
  std::vector<typename flatbuffers::Vector<T>::return_type> all;
  for (flatbuffers::uoffset_t i = 0; i < flatbuffers::VectorLength(list); ++i)
    all.push_back(list->Get(i));
  return all;
}

inline int code_of(const schema::OperatorCode& stored) {
  return std::max<int>(stored.short_code(), stored.code());
}

inline std::vector<std::string> signatures_of(const schema::Model& model) {
  std::vector<std::string> names;
  for (const schema::Signature* signature : items(model.signatures()))
    names.push_back(flatbuffers::GetString(signature->key()));
  return names;
}

// Returns the position of the signature of that name, or else 0.
inline std::size_t position_of_signature(const schema::Model& model,
                                         const std::optional<std::string>& name) {
  const std::vector<std::string> names = signatures_of(model);
  const auto found = name ? std::ranges::find(names, *name) : names.end();
  return found == names.end() ? 0 : found - names.begin();
}

// A file without signatures runs its first graph.
inline std::size_t graph_of_signature(const schema::Model& model, std::size_t position) {
  const auto signatures = items(model.signatures());
  return signatures.empty() ? 0 : signatures.at(position)->graph();
}

}  // namespace infermeter::tflite_format
