#include "runtimes/onnxruntime/ort_custom_ops.hpp"

#include <dlfcn.h>

#include <regex>

#include "runtimes/onnxruntime/ort_errors.hpp"
#include "runtimes/support.hpp"

namespace infermeter::ort {
namespace {

// The library in the wheel onnxruntime-extensions is also a Python module, which takes Python's
// symbols from the process. Its operators never call them, so no interpreter is started.
void load_python_for(const std::filesystem::path& library) {
  const std::string name = library.filename();
  std::smatch tag;
  if (!std::regex_search(name, tag, std::regex(R"(\.cpython-(\d)(\d+)-)"))) return;
  const std::string version = fmt::format("{}.{}", tag.str(1), tag.str(2));
  const std::string python = fmt::format("libpython{}.so.1.0", version);
  // A conda environment keeps it in PREFIX/lib, above PREFIX/lib/python3.N/site-packages/PACKAGE.
  const std::string in_prefix = library.parent_path() / "../../.." / python;
  for (const std::string& place : {in_prefix, python}) {
    if (dlopen(place.c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr) return;
  }
  throw Refusal("option custom_ops: {} is a Python module, and needs {} (on Debian: libpython{})",
                name, python, version);
}

}  // namespace

void register_custom_ops(Ort::SessionOptions& options, const std::string& library) try {
  if (!std::filesystem::is_regular_file(library))
    throw Refusal("option custom_ops: there is no library {}", library);
  // The loader would look for a bare name in the system's folders.
  const std::filesystem::path file = std::filesystem::absolute(library);
  load_python_for(file);
  options.RegisterCustomOpsLibrary(file.c_str());
} catch (const Ort::Exception& error) {
  throw Refusal("option custom_ops: {}", explain(error.what()));
}

}  // namespace infermeter::ort
