#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace infermeter {

struct Target;

// A way to reach a machine, and what it is capable of.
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

// The forms of a value of --on, as a list in a sentence.
std::string target_forms();

// The transport of a value of --on, by its scheme alone.
const Transport& transport_of(const std::string& target);
inline bool is_over_rpc(const std::string& target) {
  return !transport_of(target).rpc_server.empty();
}

// A value of --on, or a fleet's server.
struct Target {
  std::string user;
  std::string password;  // Only of a fleet's server, since a target is stored with its records.
  std::string host;      // Without the brackets of an IPv6 address.
  std::optional<int> port;
  std::string key;
  bool needs_tls = false;

  std::string address() const;  // HOST[:PORT]
  // By its spelling alone, since a name may lead elsewhere the next time that it is looked up.
  bool is_loopback() const;
};

// These throw BadInput.
Target parse_target(const std::string& text);
Target parse_fleet_server(const std::string& text);
// Letters, digits, - and _, so that it can be part of a subject on a NATS server.
void require_fleet_key(const std::string& key);

// For a message that may repeat an argument: USER:PASSWORD@ in an address becomes USER:***@.
std::string without_passwords(std::string text);

}  // namespace infermeter
