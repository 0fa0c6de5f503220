#include "runtimes/tvm/tvm_server.hpp"

#include <bit>
#include <csignal>
#include <cstring>
#include <numeric>
#include <set>

#include <netdb.h>
#include <sys/socket.h>

#include "base/json.hpp"
#include "base/json_fwd.hpp"
#include "base/system/channel.hpp"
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

// This is a client of TVM's tracker, since TVM's runtime has none. Every method throws Failure.
class Tracker {
 public:
  Tracker(const Target& tracker, Duration timeout)
      : tracker_(tracker), timeout_(timeout), channel_(connect_to(tracker, timeout)) {
    try {
      channel_.send_bytes(bytes_of(tracker_magic), timeout_);
      if (channel_.receive_bytes(sizeof tracker_magic, timeout_) == bytes_of(tracker_magic)) return;
    } catch (const Failure&) {
      // A server hangs up on this greeting.
    }
    throw Failure(
        "{} does not answer as a TVM tracker; a server without one is tvm-rpc://HOST:PORT",
        tracker_.address());
  }

  // Waits until one of the key's devices is free. The key that comes with it is good for one
  // connection, and the device is free again when that ends.
  Target request(Duration longest_wait) try {
    require_key();

    constexpr int usual_priority = 1;
    const Json device = ask(
        Json::array({request_device, tracker_.key, "infermeter", usual_priority}), longest_wait);
    return {.host = device.at(0), .port = device.at(1).get<int>(), .key = device.at(2)};
  } catch (const ChannelTimeout&) {
    throw Failure("timed out: the TVM tracker {} had no free device of key {} for {}",
                  tracker_.address(), tracker_.key, format_duration(longest_wait));
  } catch (const ChannelClosed&) {
    throw Failure("lost the connection to the TVM tracker {}", tracker_.address());
  } catch (const Json::exception& error) {
    throw Failure("the TVM tracker {} gave an unknown answer: {}", tracker_.address(),
                  error.what());
  }

 private:
  // The tracker would keep a request for an unknown key for ever.
  void require_key() {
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

  Json ask(const Json& message, Duration timeout) {
    const std::string text = json_text(message);
    channel_.send_bytes(bytes_of(static_cast<std::int32_t>(text.size())) + text, timeout_);
    std::int32_t size = 0;
    std::memcpy(&size, channel_.receive_bytes(sizeof size, timeout).data(), sizeof size);
    if (size < 0 || size > most_reply_bytes)
      throw Failure("the TVM tracker {} sent a message of {} bytes", tracker_.address(), size);
    return Json::parse(channel_.receive_bytes(size, timeout_)).at(1);
  }

  Target tracker_;
  Duration timeout_;
  Channel channel_;
};

}  // namespace

std::shared_ptr<Server> Server::of(const RpcServer& wanted) {
  static std::map<std::string, std::weak_ptr<Server>> open;
  std::shared_ptr<Server> server = open[wanted.target].lock();
  if (!server) open[wanted.target] = server = std::make_shared<Server>(wanted);
  return server;
}

Server::Server(const RpcServer& wanted) : lease_(wanted.lease) {
  std::signal(SIGPIPE, SIG_IGN);  // TVM writes without MSG_NOSIGNAL.
  const Target target = parse_target(wanted.target);
  connect(target, wanted);
  try {
    ask_platform(target);
  } catch (const ffi::Error& error) {
    // The handshake has the same version in releases that cannot understand each other.
    if (is_lost(error))
      throw ServerLost(
          "lost the connection to the TVM server {} during the first calls: the line dropped, or "
          "it needs the same release of TVM as this machine",
          name_);
    throw Failure(
        "the TVM server {} does not understand this release of TVM, and needs the same one: {}",
        name_, explain(error));
  }
  use_.devices = {name_};
}

void Server::connect(const Target& target, const RpcServer& wanted) {
  const Duration start = system_clock().now();
  // Whoever has the device now may keep it for a lease.
  const Target server = target.key.empty()
                            ? target
                            : Tracker(target, wanted.timeout).request(lease_ + wanted.timeout);
  name_ = one_line(server.address());
  try {
    connection_ =
        global("rpc.Connect")(server.host, server.port.value(),
                              fmt::format("{} -timeout={}", server.key, to_seconds(lease_)), false)
            .cast<ffi::Module>();
  } catch (const ffi::Error& error) {
    const std::string reason = explain(error);
    if (contains(reason, "cannot find server that matches key"))
      throw Failure(
          "the TVM server {} has a key: reach it through its tracker, as tvm-rpc://HOST:PORT/KEY",
          name_);
    const bool hung_up = reason.empty() || contains(reason, "RPCCode::kReturn");
    throw Failure("cannot connect to the TVM server {}: {}{}", name_,
                  hung_up ? "it closed the connection" : reason,
                  target.key.empty() && !contains(reason, "Connect to")
                      ? "; a tracker is tvm-rpc://HOST:PORT/KEY"
                      : "");
  }
  opened_ = system_clock().now();
  use_.waited_ms = to_ms(opened_ - start);
}

void Server::ask_platform(const Target& target) {
  // Only a server that has TVM's compiler knows these.
  const auto text = [&](const char* name) {
    const auto ask = (*connection_)->GetFunction(name);
    return ask ? one_line((*ask)().cast<std::string>()) : "";
  };
  platform_ = {.host = target.key.empty() ? name_ : target.key,
               .cpu = text("target.llvm_get_system_cpu"),
               .os = text("target.llvm_get_system_triple")};
  platform_.architecture = split(platform_.os, '-').front();
  const ffi::Function count_threads = function("runtime.NumThreads");
  platform_.cores = count_threads().cast<int>();
  platform_.affinity.resize(std::clamp(platform_.cores, 1, 4096));
  std::iota(platform_.affinity.begin(), platform_.affinity.end(), 0);
  const Duration start = system_clock().now();
  count_threads();
  use_.round_trip_ms = to_ms(system_clock().now() - start);
}

ffi::Module Server::load(const std::string& file, RemoteUse& use) {
  const MappedFile module(file);
  const std::string_view bytes = module.bytes();
  // The server goes by the name's ending, and links an archive itself.
  const std::string name =
      fmt::format("model{}.{}", ++uploads_, bytes.starts_with("\177ELF") ? "so" : "tar");
  const Duration start = system_clock().now();
  TVMFFIByteArray contents{bytes.data(), bytes.size()};
  function("tvm.rpc.server.upload")(name, &contents);
  use.upload_ms += to_ms(system_clock().now() - start);
  use.uploaded_bytes += std::ssize(bytes);
  return global("rpc.LoadRemoteModule")(*connection_, name).cast<ffi::Module>();
}

DLDevice Server::device(DLDevice plain) const {
  const int position = global("rpc.SessTableIndex")(*connection_).cast<int>();
  return {static_cast<DLDeviceType>(plain.device_type + types_per_server * (position + 1)),
          plain.device_id};
}

int Server::use_threads(int threads) {
  if (threads_ == threads) return threads;
  constexpr int fastest_cores_first = 1;
  function("runtime.config_threadpool")(fastest_cores_first, threads);
  return threads_.emplace(function("runtime.NumThreads")().cast<int>());
}

// TVM has other words for a closed connection in each kind of request, so the server is asked.
bool Server::is_lost(const ffi::Error& error) const try {
  const bool is_its_answer = error.kind() == "RPCError";
  if (!is_its_answer) (*connection_)->GetFunction("runtime.NumThreads");
  return false;
} catch (const ffi::Error&) {
  return true;
}

void Server::fail(std::string_view activity, const ffi::Error& error) const {
  if (contains(error.what(), "RPCSessionTimeoutError") || system_clock().now() - opened_ >= lease_)
    throw Failure("timed out: the TVM server {} was held for more than {}: raise --timeout", name_,
                  format_duration(lease_));
  if (is_lost(error))
    throw ServerLost(
        "lost the connection to the TVM server {} during {}: it crashed, or the line dropped",
        name_, activity);
  throw Failure("{} failed on the TVM server {}: {}", activity, name_, explain(error));
}

}  // namespace infermeter::tvm_runtime
