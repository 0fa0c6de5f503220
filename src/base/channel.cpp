#include "base/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include "base/units.hpp"

namespace infermeter {
namespace {

class Deadline {
 public:
  explicit Deadline(std::optional<Duration> patience)
      : end_(patience ? system_clock().now() + *patience : Duration::max()) {}

  // Looks at the socket before the clock: a host that was suspended finds its answer waiting.
  void wait_until_ready(int socket, short event) const {
    pollfd watched{socket, event, 0};
    while (true) {
      const double left_ms = to_ms(end_ - system_clock().now());
      if (poll(&watched, 1, static_cast<int>(std::clamp(left_ms + 1, 0.0, 1e9))) > 0) return;
      if (left_ms <= 0) throw ChannelTimeout();
    }
  }

 private:
  Duration end_;
};

// `step(done)` moves some of the bytes from offset `done`, and answers as send and recv do.
template <typename Step>
void transfer(int socket, short event, std::size_t size, std::optional<Duration> patience,
              Step step) {
  Deadline deadline(patience);
  for (std::size_t done = 0; done < size;) {
    const ssize_t moved = step(done);
    if (moved > 0) {
      done += moved;
      if (done < size) deadline = Deadline(patience);
    } else if (moved < 0 && (errno == EAGAIN || errno == EINTR)) {
      deadline.wait_until_ready(socket, event);
    } else {
      throw ChannelClosed();
    }
  }
}

}  // namespace

Channel::Channel(FileDescriptor incoming, FileDescriptor outgoing)
    : incoming_(std::move(incoming)), outgoing_(std::move(outgoing)) {
  for (const int pipe : {incoming_.get(), outgoing_.get()}) fcntl(pipe, F_SETFL, O_NONBLOCK);
}

void Channel::send(std::string_view message, std::optional<Duration> patience) {
  // One write, so that the reader wakes once.
  const std::uint64_t size = message.size();
  std::string frame(sizeof size, '\0');
  std::memcpy(frame.data(), &size, sizeof size);
  frame += message;
  send_bytes(frame, patience);
}

std::string Channel::receive(std::optional<Duration> patience) {
  std::uint64_t size = 0;
  std::memcpy(&size, receive_bytes(sizeof size, patience).data(), sizeof size);
  if (most_bytes_ && size > *most_bytes_) {
    throw Failure("a message of {} is above the limit of {}",
                  format_bytes(static_cast<double>(size)),
                  format_bytes(static_cast<double>(*most_bytes_)));
  }
  return receive_bytes(size, patience);
}

void Channel::send_bytes(std::string_view bytes, std::optional<Duration> patience) {
  const bool is_socket = outgoing_.get() < 0;
  const int stream = is_socket ? incoming_.get() : outgoing_.get();
  transfer(stream, POLLOUT, bytes.size(), patience, [&](std::size_t done) {
    const std::string_view rest = bytes.substr(done);
    return is_socket ? ::send(stream, rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT)
                     : write(stream, rest.data(), rest.size());
  });
}

std::string Channel::receive_bytes(std::size_t size, std::optional<Duration> patience) {
  const bool is_socket = outgoing_.get() < 0;
  std::string bytes(size, '\0');
  transfer(incoming_.get(), POLLIN, size, patience, [&](std::size_t done) {
    return is_socket ? recv(incoming_.get(), &bytes[done], size - done, MSG_DONTWAIT)
                     : read(incoming_.get(), &bytes[done], size - done);
  });
  return bytes;
}

}  // namespace infermeter
