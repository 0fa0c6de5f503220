#include "remote/fleet/agent.hpp"

#include "base/timestamps.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace infermeter::cli {

// It uses nothing of the host's libraries, since a board's infermeter has this command too.
Exit agent_command(const Arguments& arguments) {
  using Text = const std::string&;
  CommandLine line("agent", "Offer this machine to a fleet, and run its jobs one at a time.",
                   R"(  infermeter agent --fleet nats://farm:4222 --key pi5
  NATS_USER=agent NATS_PASSWORD=... infermeter agent --fleet tls://farm:4222 --key orin --allow clocks)");
  fleet::AgentSettings settings{.rules = {.sysfs = "/sys"}};
  remote::Rules& rules = settings.rules;
  line.option("--fleet", "SERVER", "nats://HOST:PORT, or tls://HOST:PORT to insist on TLS",
              [&](Text text) { settings.server = parse_fleet_server(text); });
  line.option("--key", "KEY", "The name that all devices of this kind share",
              [&](Text text) { require_fleet_key(settings.key = text); });
  line.option("--name", "NAME", "This device's own, which its records carry (from the host's)",
              [&](Text text) {
                rules.name = trimmed(one_line(text));
                if (rules.name.empty() || rules.name.size() > 100)
                  throw BadInput("it takes 1 to 100 characters");
              });
  line.option("--allow", "LIST", "What jobs may name: " + join(remote::known_allowances()),
              [&](Text text) {
                for (Text name : split(lower_case(text), ',')) {
                  if (!has(remote::known_allowances(), name))
                    throw BadInput("'{}' is not one of {}", name, join(remote::known_allowances()));
                  rules.allowed.push_back(name);
                }
              });
  line.option("--cache-size", "SIZE", "How much it may keep of models (4GB)",
              [&](Text text) { rules.cache_bytes = remote::parse_cache_size(text); });
  line.option("--sysfs", "DIR", "Where /sys is, as in a container", [&](Text text) {
    if (!std::filesystem::is_directory(text)) throw BadInput("{} is not a folder", text);
    rules.sysfs = text;
  });
  line.option("--meter", "COMMAND",
              "For jobs with --energy: a command that prints watts, a line each",
              [&](Text text) { rules.meter = text; });
  if (!line.parse(arguments)) return Exit::done;
  if (settings.server.host.empty() || settings.key.empty())
    throw BadInput("agent needs --fleet nats://HOST:PORT and --key KEY");
  fleet::run_agent(std::move(settings),
                   [](Text news) { fmt::print(stderr, "{} {}\n", utc_now(), one_line(news)); });
}

}  // namespace infermeter::cli
