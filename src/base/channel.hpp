#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace infermeter {

class ChannelClosed : public Failure {
 public:
  ChannelClosed() : Failure("the connection was closed") {}
};

class ChannelTimeout : public Failure {
 public:
  ChannelTimeout() : Failure("no answer came in time") {}
};

// Whole messages over a stream socket: an 8-byte little-endian length, then the bytes.
// Without a `patience`, a call waits for ever.
class Channel {
 public:
  explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}

  void send(std::string_view message, std::optional<Duration> patience = std::nullopt);
  std::string receive(std::optional<Duration> patience = std::nullopt);

 private:
  FileDescriptor socket_;
};

}  // namespace infermeter
