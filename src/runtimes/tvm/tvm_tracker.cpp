#include "runtimes/tvm/tvm_tracker.hpp"

#include <netdb.h>
#include <sys/socket.h>

#include <bit>
#include <cstring>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace infermeter::tvm_runtime {
namespace {

using namespace std::chrono_literals;

static_assert(std::endian::native == std::endian::little);

constexpr std::int32_t tracker_magic = 0x2F271;
constexpr std::int32_t most_reply_bytes = 1 << 20;
enum Code { request_device = 4, summary = 6 };

std::string bytes_of(std::int32_t number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

FileDescriptor connect_to(const Target& tracker, Duration timeout) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(tracker.host.c_str(),
                                    std::to_string(tracker.port.value()).c_str(), &wanted, &found))
    throw Failure("cannot connect to the TVM tracker {}: {}", tracker.address(),
                  gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    FileDescriptor line(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval limit{.tv_sec = timeout / 1s + 1};
    setsockopt(line.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    if (connect(line.get(), found->ai_addr, found->ai_addrlen) == 0) return line;
  }
  throw Failure("cannot connect to the TVM tracker {}: {}", tracker.address(),
                errno == EINPROGRESS ? "it does not answer" : system_error_text());
}

}  // namespace

Tracker::Tracker(const Target& tracker, Duration timeout)
    : tracker_(tracker), timeout_(timeout), channel_(connect_to(tracker, timeout)) {
  try {
    channel_.send_bytes(bytes_of(tracker_magic), timeout_);
    if (channel_.receive_bytes(sizeof tracker_magic, timeout_) == bytes_of(tracker_magic)) return;
  } catch (const Failure&) {
    // A server hangs up on this greeting.
  }
  throw Failure("{} does not answer as a TVM tracker; a server without one is tvm-rpc://HOST:PORT",
                tracker_.address());
}

Json Tracker::ask(const Json& message, Duration timeout) {
  const std::string text = json_text(message);
  channel_.send_bytes(bytes_of(static_cast<std::int32_t>(text.size())) + text, timeout_);
  std::int32_t size = 0;
  std::memcpy(&size, channel_.receive_bytes(sizeof size, timeout).data(), sizeof size);
  if (size < 0 || size > most_reply_bytes)
    throw Failure("the TVM tracker {} sent a message of {} bytes", tracker_.address(), size);
  return Json::parse(channel_.receive_bytes(size, timeout_)).at(1);
}

// The tracker would keep a request for an unknown key for ever.
void Tracker::require_key() {
  const Json state = ask(Json::array({summary}), timeout_);
  std::set<std::string> keys;
  for (const Json& server : state.at("server_info"))
    keys.insert(one_line(server.at("key").get<std::string>()).substr(std::strlen("server:")));
  for (const auto& queue : state.at("queue_info").items()) {
    if (queue.value().at("free") > 0) keys.insert(one_line(queue.key()));
  }
  if (keys.contains(tracker_.key)) return;
  throw Failure("the TVM tracker {} has no device of key '{}'; its keys are: {}",
                tracker_.address(), tracker_.key,
                keys.empty() ? "none" : join({keys.begin(), keys.end()}));
}

Target Tracker::request(Duration longest_wait) try {
  require_key();

  constexpr int usual_priority = 1;
  const Json device =
      ask(Json::array({request_device, tracker_.key, "infermeter", usual_priority}), longest_wait);
  return {.host = device.at(0), .port = device.at(1).get<int>(), .key = device.at(2)};
} catch (const ChannelTimeout&) {
  throw Failure("timed out: the TVM tracker {} had no free device of key {} for {}",
                tracker_.address(), tracker_.key, format_duration(longest_wait));
} catch (const ChannelClosed&) {
  throw Failure("lost the connection to the TVM tracker {}", tracker_.address());
} catch (const Json::exception& error) {
  throw Failure("the TVM tracker {} gave an unknown answer: {}", tracker_.address(), error.what());
}

}  // namespace infermeter::tvm_runtime
