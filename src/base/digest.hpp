#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

// The same as `digest_of`, for parts that come one by one.
class Digester {
 public:
  Digester();
  void add(std::string_view part);
  std::string digest() const;

 private:
  std::shared_ptr<void> state_;  // xxHash's, whose type has another name when it is inlined.
};

// XXH3-128 of the parts end to end, in hexadecimal: what `cat ... | xxh128sum` prints.
std::string digest_of(const std::vector<std::string_view>& parts);

}  // namespace infermeter
