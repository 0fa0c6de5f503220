#include "runtimes/module_loader.hpp"

#include "base/system/shared_library.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {
namespace {

template <typename Entry, typename... Arguments>
std::unique_ptr<Backend> open_through(const char* entry_point, const std::string& runtime,
                                      const std::optional<std::string>& place,
                                      const Arguments&... arguments) {
  const RuntimeDeclaration& declaration = runtime_named(runtime);
  const std::filesystem::path library = choose_install(declaration, place);
  if (declaration.linked_with) {
    for (const std::string& other : *declaration.linked_with) {
      const SharedLibrary loaded((library.parent_path() / other).lexically_normal(), true);
    }
    const SharedLibrary loaded(library, true);
  }
  std::unique_ptr<Backend> backend;
  SharedLibrary(declaration.module).function<Entry>(entry_point)(library, arguments..., backend);
  return backend;
}

}  // namespace

std::unique_ptr<Backend> open_backend(const std::string& runtime,
                                      const std::optional<std::string>& place) {
  return open_through<decltype(infermeter_open_backend_v7)>(backend_entry_point, runtime, place);
}

std::unique_ptr<Backend> open_rpc_backend(const std::string& runtime,
                                          const std::optional<std::string>& place,
                                          const RpcServer& server) {
  return open_through<decltype(infermeter_open_rpc_backend_v1)>(rpc_backend_entry_point, runtime,
                                                                place, server);
}

}  // namespace infermeter
