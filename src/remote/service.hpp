#pragma once

#include "base/system/channel.hpp"

namespace infermeter::remote {

// The device's end of remote/link.hpp. It returns when the caller has gone. If that happens in the
// middle of a call, it ends this process and its workers by SIGTERM.
void serve_link(Channel& caller);

}  // namespace infermeter::remote
