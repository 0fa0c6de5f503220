#include "remote/link.hpp"

#include "base/json.hpp"

namespace infermeter::remote {

std::string link_version() { return fmt::format("{} (link 3)", INFERMETER_VERSION); }

Link::Link(Channel& channel, Duration timeout) : channel_(channel), timeout_(timeout) {
  channel_.limit_messages_to(2 * most_message_bytes);
  if (const std::string version = channel_.receive(timeout_); version != link_version())
    throw DeviceError("the device has infermeter {}, and this one is {}", version.substr(0, 50),
                      link_version());
}

Json Link::call(const std::string& name, Json argument, const LinkListener& listener) {
  channel_.send(
      json_to_bytes({{"call", name}, {"argument", std::move(argument)}, {"timeout", timeout_}}),
      timeout_);
  while (true) {
    Json message = json_from_bytes(channel_.receive(timeout_));
    if (message.contains("result")) return std::move(message["result"]);
    if (message.contains("error")) {
      const std::string error = message["error"];
      if (message.value("is_bad_input", false)) throw BadInput("{}", error);
      throw DeviceError("{}", error);
    }
    pass_on(message, listener);
  }
}

void Link::pass_on(const Json& message, const LinkListener& listener) {
  if (message.contains("alive")) channel_.send("", timeout_);
  if (message.contains("alive") && listener.on_alive) listener.on_alive();
  if (message.contains("note") && listener.on_note) listener.on_note(message["note"]);
  if (message.contains("evidence"))
    listener.on_evidence(message.at("subject"), message["evidence"]);
  if (message.contains("progress") && listener.on_progress)
    listener.on_progress({message.at("rounds"), message["progress"], message.at("pass")});
  if (message.contains("want")) {
    listener.send_chunks(message["want"],
                         [&](const std::string& chunk) { channel_.send(chunk, timeout_); });
  }
}

void Link::run_job(const std::string& shipment, const Rules& rules, Duration round_trip,
                   const LinkListener& listener) {
  call("job", {{"shipment", Blob(shipment)}, {"rules", rules}, {"round_trip", round_trip}},
       listener);
}

}  // namespace infermeter::remote
