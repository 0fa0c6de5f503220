#pragma once

#include <optional>
#include <string>

namespace infermeter {

// A value of --on, or a fleet's server.
struct Target {
  enum class Kind { local, ssh, fleet, tvm_rpc };
  Kind kind = Kind::local;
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

bool is_over_tvm_rpc(const std::string& target);

}  // namespace infermeter
