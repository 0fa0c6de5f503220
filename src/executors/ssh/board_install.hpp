#pragma once

#include <string>

#include "base/system/channel.hpp"

// Bringing a board from a bare shell to a running infermeter-device.
namespace infermeter {

// What SSH is to run. It is constant, and means the same to sh, csh and fish.
std::string board_command();

// Answers that command from the host. `login_timeout` is for its first words.
// Throws Failure, ChannelClosed or ChannelTimeout.
void install_on_board(Channel& shell, Duration login_timeout, Duration timeout);

}  // namespace infermeter
