#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

// A Digester gives the result of `digest_of` for parts that come one by one.
class Digester {
 public:
  Digester();
  void add(std::string_view part);
  std::string digest() const;

 private:
  std::shared_ptr<void> state_;  // xxHash renames its state's type when it is inlined.
};

// Returns XXH3-128 of the parts end to end, in hexadecimal, as `cat ... | xxh128sum` prints it.
std::string digest_of(const std::vector<std::string_view>& parts);

}  // namespace infermeter
