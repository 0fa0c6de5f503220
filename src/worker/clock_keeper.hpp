#pragma once

#include "base/system/channel.hpp"

namespace infermeter {

// A worker that pins the clocks on the call "pin_clocks", and restores them when it is told to end
// or its parent dies. A signal handler could not do that safely, and gets no SIGKILL.
void keep_clocks(Channel& parent);

}  // namespace infermeter
