#pragma once

#include <functional>

#include "base/system/channel.hpp"
#include "base/system/files.hpp"

namespace infermeter::remote {

// The device's end of remote/link.hpp. It returns when the caller has gone. If that happens in the
// middle of a call, it ends this process and its workers by SIGTERM.
void serve_link(Channel& caller);

// The right to use this machine, among all its users. It ends with its process.
class DeviceLock {
 public:
  // Calls `while_waiting` many times a second until the machine is free. Throws Failure.
  explicit DeviceLock(const std::function<void()>& while_waiting);

 private:
  FileDescriptor file_;
};

}  // namespace infermeter::remote
