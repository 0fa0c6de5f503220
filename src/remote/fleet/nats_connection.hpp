#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "base/machine/target.hpp"

namespace infermeter::fleet {

using Log = std::function<void(const std::string&)>;

struct NatsMessage {
  std::string subject;
  std::string reply;
  std::string data;
  std::string status;  // The server's, such as "404". Empty for a real message.
};

// A connection through libnats, which is loaded when it is needed, so that a board can have any
// release of it. It is made again whenever it is needed and lost, and several threads may use it.
// Credentials and certificates come from the variables that NATS's own tools read. Every method
// throws Failure.
class NatsConnection {
 public:
  // `timeout` is how long the server may be away. `log` hears why it is, and when it is back.
  NatsConnection(Target server, Duration timeout, Log log = {});

  // It may be sent more than once. `on_silence` is called after each try that nobody answers.
  NatsMessage request(const std::string& subject, std::string_view data,
                      const std::map<std::string, std::string>& headers = {},
                      const std::function<void()>& on_silence = {}) const;
  // Asks once, for an answer that keeps a subject of its own. Returns nothing if none is in time.
  std::optional<NatsMessage> pull(const std::string& subject, std::string_view data,
                                  Duration wait) const;
  // The message is lost if the server is away.
  void publish(const std::string& subject, std::string_view data) const;

  const std::string& address() const { return address_; }
  // It grows with each new connection, before which the server may have restarted.
  int connections_made() const;

 private:
  struct Handle;
  // Returns null while the server cannot be reached.
  std::shared_ptr<Handle> connected() const;
  std::string why_unanswered(bool has_no_responders) const;

  Target server_;
  std::string address_;
  Duration timeout_;
  Log log_;
  mutable std::mutex mutex_;  // It guards the members below.
  mutable std::shared_ptr<Handle> handle_;
  mutable int connections_made_ = 1;
  mutable Duration next_try_{};
  mutable std::string obstacle_;  // Why the last try to connect failed.
};

}  // namespace infermeter::fleet
