#include "base/json.hpp"
#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "remote/fleet/server.hpp"
#include "report/export/exports.hpp"
#include "report/table.hpp"

namespace infermeter::cli {
namespace {

struct Queue {
  int devices = 0;
  int waiting = 0;
  int running = 0;
  int results = 0;

  INFERMETER_JSON_FIELDS(Queue, devices, waiting, running, results)
};

std::map<std::string, Queue> queues_of(const fleet::Server& nats,
                                       const std::vector<fleet::Announcement>& agents) {
  std::map<std::string, Queue> queues;
  std::set<std::string> queued = nats.queued("*");
  for (const fleet::Announcement& agent : agents) {
    ++queues[agent.key].devices;
    if (agent.ticket && queued.erase(agent.key + "." + *agent.ticket) > 0)
      ++queues[agent.key].running;
  }
  for (const std::string& job : queued) ++queues[split(job, '.').front()].waiting;
  for (const std::string& job : nats.finished("*")) ++queues[split(job, '.').front()].results;
  return queues;
}

std::string fleet_as_text(const std::vector<fleet::Announcement>& agents,
                          const std::map<std::string, Queue>& queues) {
  if (queues.empty()) return "It has no devices: start `infermeter agent` on each.\n";
  std::vector<Row> devices{{"key", "device", "state", "cpu", "infermeter", "runtimes", "allows"}};
  for (const fleet::Announcement& agent : agents) {
    Row runtimes;
    for (const RuntimeStatus& runtime : agent.runtimes) {
      if (runtime.available && !has(runtimes, runtime.name)) runtimes.push_back(runtime.name);
    }
    devices.push_back({agent.key, agent.name, agent.ticket ? "busy" : "free", agent.platform.cpu,
                       agent.version, join(runtimes), join(agent.allowed)});
  }
  std::vector<Row> rows{{"key", "devices", "waiting", "running", "results to fetch"}};
  for (const auto& [key, queue] : queues)
    rows.push_back({key, std::to_string(queue.devices), std::to_string(queue.waiting),
                    std::to_string(queue.running), std::to_string(queue.results)});
  return format_table(devices) + "\n" + format_table(rows, "lrrrr");
}

void show_fleet(const Target& server, const std::vector<std::string>& cleared, bool json) {
  const fleet::Server nats(server, std::chrono::seconds(10));
  for (const std::string& key : cleared) {
    nats.withdraw(key, "*");
    nats.forget(key, "*");
  }
  const std::vector<fleet::Announcement> agents = nats.agents();
  const std::map<std::string, Queue> queues = queues_of(nats, agents);
  Json listed = Json::array();
  for (const auto& [key, queue] : queues) listed.emplace_back(Json{{"key", key}}).update(queue);
  fmt::print("{}", json ? json_document({{"devices", agents}, {"queues", listed}})
                        : fleet_as_text(agents, queues));
}

}  // namespace

Exit fleet_command(const Arguments& arguments) {
  CommandLine line(
      "fleet", "Show a fleet's devices and queues.",
      "  infermeter fleet nats://farm:4222\n  infermeter fleet nats://farm:4222 --clear pi5");
  Arguments servers;
  bool json = false;
  std::vector<std::string> cleared;
  line.positionals("SERVER", servers, "nats://HOST:PORT, or tls://HOST:PORT to insist on TLS");
  declare_json(line, json);
  line.option("--clear", "KEY", "First drop this key's waiting jobs and unfetched results",
              [&](const std::string& text) { require_fleet_key(cleared.emplace_back(text)); });
  if (!line.parse(arguments)) return Exit::done;
  if (servers.size() != 1) throw BadInput("fleet takes one server, as nats://HOST:PORT");

  ask_or_print_error(json, [&] { show_fleet(parse_fleet_server(servers[0]), cleared, json); });
  return Exit::done;
}

}  // namespace infermeter::cli
