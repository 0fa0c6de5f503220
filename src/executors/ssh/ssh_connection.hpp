#pragma once

#include "base/machine/target.hpp"
#include "base/system/child_process.hpp"
#include "executors/executor.hpp"
#include "remote/link.hpp"

namespace infermeter {

// The board, the line to it or its program went away in the middle of a call.
class BoardLost : public Failure {
 public:
  using Failure::Failure;
};

// The system's ssh, with infermeter-device at its far end.
class SshConnection {
 public:
  // Uploads what the board lacks. Throws Failure.
  SshConnection(const Target& board, const Access& access);

  // Throws BoardLost, or what the device answers. After either, make a new connection.
  void use(const std::function<void(remote::Link&)>& work);

 private:
  std::string name_;
  Duration timeout_;
  ChildProcess ssh_;
  std::optional<remote::Link> link_;
};

}  // namespace infermeter
