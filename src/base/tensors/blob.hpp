#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/json_fwd.hpp"

namespace infermeter {

// A blob holds immutable bytes that are cheap to copy: a tensor's data, or a whole model.
class Blob {
 public:
  Blob() = default;
  explicit Blob(std::string bytes) : bytes_(std::make_shared<std::string>(std::move(bytes))) {}

  std::string_view view() const { return bytes_ ? std::string_view(*bytes_) : ""; }

 private:
  std::shared_ptr<const std::string> bytes_;
};
INFERMETER_DECLARE_JSON(Blob);

}  // namespace infermeter
