#include "base/system/shared_library.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace infermeter {

SharedLibrary::SharedLibrary(std::string path, bool for_later_libraries)
    : path_(std::move(path)),
      handle_(dlopen(path_.c_str(), RTLD_NOW | (for_later_libraries ? RTLD_GLOBAL : RTLD_LOCAL))) {
  if (handle_ == nullptr) throw Failure("cannot load {}", dlerror());
}

SharedLibrary SharedLibrary::first_of(const std::vector<std::string>& names,
                                      std::string_view remedy, bool for_later_libraries) {
  std::string first_reason;
  for (const std::string& name : names) {
    try {
      return SharedLibrary(name, for_later_libraries);
    } catch (const Failure& failure) {
      if (first_reason.empty()) first_reason = failure.what();
    }
  }
  throw Failure("{}; {}", first_reason, remedy);
}

void* SharedLibrary::address_of(const std::string& name) const {
  void* address = dlsym(handle_, name.c_str());
  if (address == nullptr) {
    throw Failure("{} has no function {}: it is another library, or another version", path_, name);
  }
  return address;
}

}  // namespace infermeter
