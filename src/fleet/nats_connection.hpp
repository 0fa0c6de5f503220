#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "base/target.hpp"

namespace infermeter::fleet {

struct NatsMessage {
  std::string subject;
  std::string reply;
  std::string data;
  std::string status;  // The server's, such as "404". Empty for a real message.
};

// A connection through libnats, which is loaded when it is needed, so that a board can have any
// release of it. It reconnects by itself, and several threads may use it. Credentials and
// certificates come from the variables that NATS's own tools read. Every method throws Failure.
class NatsConnection {
 public:
  // `patience` is how long the server may be away.
  NatsConnection(const Target& server, Duration patience);
  NatsConnection(const NatsConnection&) = delete;
  NatsConnection& operator=(const NatsConnection&) = delete;
  ~NatsConnection();

  // It may be sent more than once.
  NatsMessage request(const std::string& subject, std::string_view data,
                      const std::map<std::string, std::string>& headers = {}) const;
  // Once, for an answer that keeps a subject of its own. Nothing if none comes in time.
  std::optional<NatsMessage> pull(const std::string& subject, std::string_view data,
                                  Duration wait) const;
  // It is lost if the server is away.
  void publish(const std::string& subject, std::string_view data) const;

  const std::string& address() const { return address_; }

 private:
  void require_permitted() const;

  struct Handle;
  std::unique_ptr<Handle> handle_;
  std::string address_;
  Duration patience_;
};

}  // namespace infermeter::fleet
