#include "runtimes/module_loader.hpp"

#include <dlfcn.h>

#include "base/error.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {

std::unique_ptr<Backend> open_backend(const std::string& runtime,
                                      const std::optional<std::string>& place) {
  const RuntimeDeclaration& declaration = runtime_named(runtime);
  const std::filesystem::path library = choose_install(declaration, place);
  void* module = dlopen(declaration.module.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) throw Failure("cannot load the {} module: {}", runtime, dlerror());
  auto* open =
      reinterpret_cast<decltype(&infermeter_open_backend_v1)>(dlsym(module, backend_entry_point));
  if (open == nullptr) {
    throw Failure("{} was built for another version of infermeter", declaration.module.string());
  }
  std::unique_ptr<Backend> backend;
  open(library, backend);
  return backend;
}

}  // namespace infermeter
