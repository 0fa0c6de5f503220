#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "model/ir/layers.hpp"

namespace infermeter::ir_format {

// Reads the constants in an IR's .bin file.
class Constants {
 public:
  explicit Constants(std::optional<std::string_view> bytes) : file_(bytes) {}

  // Fills in what a Const layer holds. Throws BadInput.
  void scan(Layer& layer);
  std::int64_t subnormals() const { return subnormals_; }

 private:
  struct Scan {
    std::size_t first_place = 0;
    bool is_uniform = false;
  };

  std::optional<std::string_view> file_;
  std::map<std::pair<std::int64_t, std::int64_t>, Scan> scans_;  // The key is offset and size.
  std::size_t places_ = 0;
  std::int64_t scanned_bytes_ = 0;
  std::int64_t subnormals_ = 0;
};

}  // namespace infermeter::ir_format
