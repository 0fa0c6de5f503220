#include "base/error.hpp"

#include <cerrno>
#include <system_error>

namespace infermeter {

std::string system_error_text() {
  const int error = errno;
  return std::generic_category().message(error) + (error == EFBIG ? " (see `ulimit -f`)" : "");
}

}  // namespace infermeter
