#pragma once

#include "base/system/files.hpp"

namespace infermeter::remote {

// For a program that was uploaded over SSH: marks its install as in use while the result lives, and
// removes those beside it that are unfinished, or that nobody has used for a week.
// executors/ssh/board_install.cpp makes them.
FileDescriptor tidy_installs();

}  // namespace infermeter::remote
