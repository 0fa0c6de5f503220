#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace infermeter {

struct Target;

// A transport is a way to reach a machine. The fields say what it can do.
struct Transport {
  std::string_view scheme;
  std::string_view form;  // The help and errors show this, unless another row's covers it.
  void (*require_form)(const Target&);
  bool sends_jobs = false;   // The whole job runs there, with that machine's installs.
  bool knows_hosts = false;  // It can refuse a machine that the user has never reached.
  bool needs_tls = false;
  // A transport that is a runtime's own RPC names its server here. The job then runs on this
  // machine, and only the timed calls run there.
  std::string_view rpc_server;
};

// Finds the transport of a value of --on by its scheme alone.
const Transport& transport_of(const std::string& target);
inline bool is_over_rpc(const std::string& target) {
  return !transport_of(target).rpc_server.empty();
}

// A target is a value of --on, or a fleet's server.
struct Target {
  std::string user;
  std::string password;  // Only a fleet's server has one, as targets are stored with records.
  std::string host;      // An IPv6 address is kept without its brackets.
  std::optional<int> port;
  std::string key;
  bool needs_tls = false;

  std::string address() const;  // Returns HOST[:PORT].
  // Judges by spelling alone, since a name may lead elsewhere the next time that it is looked up.
  bool is_loopback() const;
};

// These throw BadInput.
Target parse_target(const std::string& text);
Target parse_fleet_server(const std::string& text);
// A key has only letters, digits, - and _, so that it can be part of a subject on a NATS server.
void require_fleet_key(const std::string& key);

// Turns USER:PASSWORD@ in an address into USER:***@, since a message may repeat an argument.
std::string without_passwords(std::string text);

}  // namespace infermeter
