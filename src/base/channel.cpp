#include "base/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>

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
void transfer(int socket, short event, std::size_t size, const Deadline& deadline, Step step) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t moved = step(done);
    if (moved > 0) {
      done += moved;
    } else if (moved < 0 && (errno == EAGAIN || errno == EINTR)) {
      deadline.wait_until_ready(socket, event);
    } else {
      throw ChannelClosed();
    }
  }
}

}  // namespace

void Channel::send(std::string_view message, std::optional<Duration> patience) {
  // One write, so that the reader wakes once.
  const std::uint64_t size = message.size();
  std::string frame(sizeof size, '\0');
  std::memcpy(frame.data(), &size, sizeof size);
  frame += message;
  transfer(socket_.get(), POLLOUT, frame.size(), Deadline(patience), [&](std::size_t done) {
    return ::send(socket_.get(), &frame[done], frame.size() - done, MSG_NOSIGNAL | MSG_DONTWAIT);
  });
}

std::string Channel::receive(std::optional<Duration> patience) {
  const Deadline deadline(patience);
  const auto read_exactly = [&](std::size_t size) {
    std::string bytes(size, '\0');
    transfer(socket_.get(), POLLIN, size, deadline, [&](std::size_t done) {
      return recv(socket_.get(), &bytes[done], size - done, MSG_DONTWAIT);
    });
    return bytes;
  };
  std::uint64_t size = 0;
  std::memcpy(&size, read_exactly(sizeof size).data(), sizeof size);
  return read_exactly(size);
}

}  // namespace infermeter
