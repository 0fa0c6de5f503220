#pragma once

#include <string>
#include <vector>

namespace infermeter {

// A library stays loaded, since few survive being unloaded. Loading and look-up throw Failure.
class SharedLibrary {
 public:
  explicit SharedLibrary(std::string path, bool for_later_libraries = false);
  // Returns the first library that loads. If none does, the error ends with the remedy.
  static SharedLibrary first_of(const std::vector<std::string>& names, std::string_view remedy,
                                bool for_later_libraries = false);

  template <typename Function>
  Function* function(const std::string& name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const std::string& name) const;

  std::string path_;
  void* handle_;
};

}  // namespace infermeter
