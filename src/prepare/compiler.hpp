#pragma once

#include <functional>
#include <optional>
#include <string>

#include "record/job.hpp"
#include "runtimes/catalogue.hpp"

namespace infermeter {

struct CompileSettings {
  Duration timeout = Method{}.compile_timeout;
  // It is set when the user wants the compiled file, which then need not run on this machine.
  std::optional<std::string> saved_extension;
};

// Replaces the subject's model by what the runtime's compiler makes of `source()`, which is not
// called if the cache has that. Throws Failure.
void compile(Subject& subject, const std::function<Loadable()>& source,
             const RuntimeDeclaration& runtime, const CompileSettings& settings);

}  // namespace infermeter
