#include "measure/worker_connection.hpp"

#include "base/json.hpp"
#include "measure/worker_client.hpp"

namespace infermeter {

WorkerConnection::WorkerConnection(const std::string& role)
    : process_(install_root() / "bin" / "infermeter-worker", role.empty() ? Row{} : Row{role},
               role == "clocks") {}

Json WorkerConnection::call(std::string_view name, Json argument, std::string_view activity,
                            Duration timeout) {
  const std::string message = json_to_bytes(
      {{"version", protocol_version}, {"call", name}, {"argument", std::move(argument)}});
  try {
    process_.channel().send(message, timeout);
    Json reply = json_from_bytes(process_.channel().receive(timeout));
    if (reply.contains("server_lost")) throw ServerLost("{}", reply["error"].get<std::string>());
    if (reply.contains("error")) throw Failure("{}", reply["error"].get<std::string>());
    return std::move(reply.at("result"));
  } catch (const ChannelTimeout&) {
    process_.reap();
    throw;
  } catch (const ChannelClosed&) {
    const std::string ending = process_.reap();
    const std::string last_words = process_.last_log_line();
    throw WorkerCrashed("crashed during {}: the worker {}{}", activity, ending,
                        last_words.empty() ? "" : " after printing: " + last_words);
  }
}

}  // namespace infermeter
