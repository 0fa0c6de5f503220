#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/system/files.hpp"

namespace infermeter {

class ChannelClosed : public Failure {
 public:
  ChannelClosed() : Failure("the connection was closed") {}
};

class ChannelTimeout : public Failure {
 public:
  ChannelTimeout() : Failure("no answer came in time") {}
};

// A channel carries whole messages over a stream: an 8-byte little-endian length, then the bytes. A
// call waits up to `timeout` for the next bytes to move, and without one for ever.
class Channel {
 public:
  explicit Channel(FileDescriptor socket) : incoming_(std::move(socket)) {}
  // This channel runs over two pipes, so the caller must survive SIGPIPE.
  Channel(FileDescriptor incoming, FileDescriptor outgoing);

  // A longer message is then a Failure, before anything is allocated for it.
  void limit_messages_to(std::uint64_t bytes) { most_bytes_ = bytes; }

  void send(std::string_view message, std::optional<Duration> timeout = std::nullopt);
  std::string receive(std::optional<Duration> timeout = std::nullopt);

  // Packets suit a stream that other processes may print to, such as a login's standard output. The
  // sender marks each packet, and the receiver skips whatever lies between them.
  void send_packets() { sends_packets_ = true; }
  void receive_packets() { receives_packets_ = true; }

  // These two serve a peer that does not frame its messages yet.
  void send_bytes(std::string_view bytes, std::optional<Duration> timeout);
  std::string receive_bytes(std::size_t size, std::optional<Duration> timeout);
  // Reads up to the end of the next `mark`. The bytes before it do not extend the timeout.
  void skip_past(std::string_view mark, std::optional<Duration> timeout);

 private:
  std::string take(std::size_t size, std::optional<Duration> timeout);

  FileDescriptor incoming_;
  FileDescriptor outgoing_;  // It is unset if `incoming_` is a socket.
  std::optional<std::uint64_t> most_bytes_;
  bool sends_packets_ = false;
  bool receives_packets_ = false;
  std::string unpacked_;  // No message has taken these bytes of packets yet.
};

}  // namespace infermeter
