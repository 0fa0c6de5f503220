#include "runtimes/module_loader.hpp"

#include "runtimes/catalogue.hpp"
#include "runtimes/support.hpp"

namespace infermeter {

std::unique_ptr<Backend> open_backend(const std::string& runtime,
                                      const std::optional<std::string>& place) {
  const RuntimeDeclaration& declaration = runtime_named(runtime);
  const std::filesystem::path library = choose_install(declaration, place);
  if (declaration.linked_with) {
    for (const std::string& other : *declaration.linked_with) {
      const SharedLibrary loaded((library.parent_path() / other).lexically_normal(), true);
    }
    const SharedLibrary loaded(library, true);
  }
  std::unique_ptr<Backend> backend;
  SharedLibrary(declaration.module)
      .function<decltype(infermeter_open_backend_v2)>(backend_entry_point)(library, backend);
  return backend;
}

}  // namespace infermeter
