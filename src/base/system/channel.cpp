#include "base/system/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstring>
#include "base/units.hpp"

namespace infermeter {
namespace {

// A packet is this mark, which no UTF-8 text holds, a 2-byte length and the bytes. A pipe takes
// PIPE_BUF bytes in one piece, whoever else writes to it.
constexpr std::string_view packet_mark = "\xff\xfelink";
constexpr std::size_t most_packet_bytes = PIPE_BUF - packet_mark.size() - sizeof(std::uint16_t);

template <typename Length>
std::string with_length(std::string_view bytes) {
  const auto size = static_cast<Length>(bytes.size());
  std::string frame(sizeof size, '\0');
  std::memcpy(frame.data(), &size, sizeof size);
  frame += bytes;
  return frame;
}

class Deadline {
 public:
  explicit Deadline(std::optional<Duration> timeout)
      : end_(timeout ? system_clock().now() + *timeout : Duration::max()) {}

  bool has_passed() const { return system_clock().now() > end_; }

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
void transfer(int socket, short event, std::size_t size, std::optional<Duration> timeout,
              Step step) {
  Deadline deadline(timeout);
  for (std::size_t done = 0; done < size;) {
    const ssize_t moved = step(done);
    if (moved > 0) {
      done += moved;
      if (done < size) deadline = Deadline(timeout);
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

void Channel::send(std::string_view message, std::optional<Duration> timeout) {
  // The frame goes in one write, so that the reader wakes once.
  const std::string frame = with_length<std::uint64_t>(message);
  if (!sends_packets_) return send_bytes(frame, timeout);
  for (std::size_t at = 0; at < frame.size(); at += most_packet_bytes) {
    const std::string_view part = std::string_view(frame).substr(at, most_packet_bytes);
    send_bytes(std::string(packet_mark) + with_length<std::uint16_t>(part), timeout);
  }
}

std::string Channel::receive(std::optional<Duration> timeout) {
  std::uint64_t size = 0;
  std::memcpy(&size, take(sizeof size, timeout).data(), sizeof size);
  if (most_bytes_ && size > *most_bytes_) {
    throw Failure("a message of {} is above the limit of {}", format_bytes(size),
                  format_bytes(*most_bytes_));
  }
  return take(size, timeout);
}

std::string Channel::take(std::size_t size, std::optional<Duration> timeout) {
  if (!receives_packets_) return receive_bytes(size, timeout);
  while (unpacked_.size() < size) {
    skip_past(packet_mark, timeout);
    std::uint16_t length = 0;
    std::memcpy(&length, receive_bytes(sizeof length, timeout).data(), sizeof length);
    unpacked_ += receive_bytes(length, timeout);
  }
  std::string taken = std::exchange(unpacked_, unpacked_.substr(size));
  taken.resize(size);
  return taken;
}

void Channel::skip_past(std::string_view mark, std::optional<Duration> timeout) {
  const Deadline deadline(timeout);
  std::string seen = receive_bytes(mark.size(), timeout);
  while (seen != mark) {
    if (deadline.has_passed()) throw ChannelTimeout();
    seen = seen.substr(1) + receive_bytes(1, timeout);
  }
}

void Channel::send_bytes(std::string_view bytes, std::optional<Duration> timeout) {
  const bool is_socket = outgoing_.get() < 0;
  const int stream = is_socket ? incoming_.get() : outgoing_.get();
  transfer(stream, POLLOUT, bytes.size(), timeout, [&](std::size_t done) {
    const std::string_view rest = bytes.substr(done);
    return is_socket ? ::send(stream, rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT)
                     : write(stream, rest.data(), rest.size());
  });
}

std::string Channel::receive_bytes(std::size_t size, std::optional<Duration> timeout) {
  const bool is_socket = outgoing_.get() < 0;
  std::string bytes(size, '\0');
  transfer(incoming_.get(), POLLIN, size, timeout, [&](std::size_t done) {
    return is_socket ? recv(incoming_.get(), &bytes[done], size - done, MSG_DONTWAIT)
                     : read(incoming_.get(), &bytes[done], size - done);
  });
  return bytes;
}

}  // namespace infermeter
