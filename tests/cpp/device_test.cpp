// A device's answers to jobs that no infermeter would send.

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <sys/socket.h>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/machine/target.hpp"
#include "base/system/child_process.hpp"
#include "remote/link.hpp"
#include "remote/model_dependencies.hpp"

namespace infermeter::remote {
namespace {

using testing::HasSubstr;

std::string proto_field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(bytes.size())} + bytes;
}

std::string external_tensor(const std::string& location) {
  return proto_field(13, proto_field(1, "location") + proto_field(2, location));
}

std::string model_with_weights_at(const std::string& location) {
  return proto_field(7, proto_field(5, external_tensor(location)));
}

class ForgedJob : public testing::Test {
 protected:
  ForgedJob() {
    setenv("INFERMETER_LOCKS", locks_.path().c_str(), 1);
    job_.subjects.push_back({.point = {.runtime = "onnxruntime"}, .loadable = {.file = {"0"}}});
  }
  ~ForgedJob() override { unsetenv("INFERMETER_LOCKS"); }

  CarriedFile carry(const std::string& bytes) {
    files_[digest_of({bytes})] = bytes;
    return {digest_of({bytes}), std::ssize(bytes)};
  }

  std::string refusal_of(const CarriedFile& model,
                         const std::map<std::string, CarriedFile>& beside = {}) try {
    ChildProcess device(install_root() / "bin" / "infermeter-device");
    const Json parcels = Json::array({{{"file", model}, {"beside", beside}}});
    Link(device.channel(), std::chrono::seconds(60))
        .run_job(json_to_bytes({{"job", Blob(serialise(job_))}, {"parcels", parcels}}),
                 {.name = "one"}, {},
                 {[&](const CarriedFile& file, const LinkListener::ChunkSink& send) {
                    send(files_.at(file.digest));
                  },
                  [](std::size_t /*subject*/, const Evidence& /*evidence*/) {}});
    return "it ran";
  } catch (const DeviceError& error) {
    return error.what();
  }

  Job job_;
  std::map<std::string, std::string> files_;
  TemporaryFolder locks_;
};

TEST_F(ForgedJob, NamesNoPathOfTheDevice) {
  EXPECT_EQ(refusal_of(carry("no model")), "it ran");
  EXPECT_THAT(refusal_of({"../../../../etc/hostname", 1}), HasSubstr("instead of a file's digest"));
  job_.subjects[0].loadable.weights = {"/etc/hostname"};
  EXPECT_THAT(refusal_of(carry("no model")), HasSubstr("names the path '/etc/hostname'"));
}

TEST_F(ForgedJob, KeepsExternalDataInItsOwnFolder) {
  for (const std::string location : {"../escaped", "/tmp/escaped", "a/../../escaped"}) {
    const CarriedFile model = carry(model_with_weights_at(location));
    EXPECT_THAT(refusal_of(model), HasSubstr("not among the files that the job brings"));
    EXPECT_THAT(refusal_of(model, {{location, carry("data")}}),
                HasSubstr("not inside the model's folder"));
  }
  const std::string constant =
      proto_field(1, proto_field(5, proto_field(5, external_tensor("/etc/hostname"))));
  const std::string in_a_branch =
      proto_field(7, proto_field(1, proto_field(5, proto_field(6, constant))));
  EXPECT_THAT(refusal_of(carry(in_a_branch)), HasSubstr("'/etc/hostname' is not among"));
}

TEST_F(ForgedJob, HidesNoCodeInItsParts) {
  EXPECT_THAT(refusal_of(carry(proto_field(7, proto_field(1, proto_field(4, "EPContext"))))),
              HasSubstr("--allow compiled-code"));
  Subject& piece = job_.subjects[0].parts.emplace_back(Subject{.point = {.runtime = "tvm"}});
  EXPECT_THAT(refusal_of(carry("no model")), HasSubstr("--allow compiled-code"));
  piece.point = {.runtime = "litert", .runtime_path = "/tmp/mine.so"};
  EXPECT_THAT(refusal_of(carry("no model")), HasSubstr("--allow libraries"));
  piece.point = {.runtime = "litert", .target = "tvm-rpc://127.0.0.1:1"};
  EXPECT_THAT(refusal_of(carry("no model")), HasSubstr("cannot send a device on"));
}

TEST_F(ForgedJob, CannotPoisonTheCacheOrExceedIt) {
  const CarriedFile honest = carry("what others will ask for");
  files_[honest.digest] = "what others will get....";
  EXPECT_THAT(refusal_of(honest), HasSubstr("changed or damaged"));
  EXPECT_FALSE(exists(cache_folder() / "models" / honest.digest));
  EXPECT_THAT(refusal_of({honest.digest, default_cache_bytes + 1}), HasSubstr("--cache-size"));
}

RC_GTEST_PROP(ModelDependencies, SurviveAnyDamage,
              (std::size_t at, char letter, const std::string& tail)) {
  std::string model = model_with_weights_at("weights.bin");
  RC_ASSERT(dependencies_of(model + tail).external_data.contains("weights.bin"));
  model[at % model.size()] = letter;
  RC_ASSERT(dependencies_of(model).external_data.size() <= 1U);
}

RC_GTEST_PROP(Packets, CarryMessagesPastWhatOthersPrint,
              (const std::vector<std::uint16_t>& sizes, const std::string& printed)) {
  RC_PRE(printed.find('\xff') == std::string::npos);
  std::array<int, 2> sockets{};
  RC_ASSERT(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) == 0);
  Channel board{FileDescriptor(sockets[0])};
  Channel host{FileDescriptor(sockets[1])};
  board.send_packets();
  host.receive_packets();
  for (const std::uint16_t size : sizes) {
    const std::string message(size, '\xff');
    board.send_bytes(printed, std::nullopt);
    board.send(message);
    RC_ASSERT(host.receive() == message);
  }
}

TEST(Targets, AreLoopbackOnlyByTheirSpelling) {
  for (const char* server : {"127.0.0.1:1", "127.8.9.10", "[::1]:1", "LocalHost"})
    EXPECT_TRUE(parse_fleet_server(server).is_loopback()) << server;
  for (const char* server : {"127.0.0.1.example.org", "localhost.example.org", "192.0.2.1", "farm"})
    EXPECT_FALSE(parse_fleet_server(server).is_loopback()) << server;
}

TEST(Targets, LoseOnlyTheirPasswordsInAMessage) {
  EXPECT_EQ(without_passwords("'nats://me:p@s:s/@farm:4222' and ssh://a:22,ssh://pi@b"),
            "'nats://me:***@farm:4222' and ssh://a:22,ssh://pi@b");
}

RC_GTEST_PROP(Targets, GiveSshNothingThatAShellOrItsOptionsWouldRead,
              (const std::string& junk, std::size_t at)) {
  std::string text = "pi@board.local:22";
  text.insert(at % text.size(), junk.substr(0, 2));
  try {
    const Target target = parse_target("ssh://" + text);
    RC_ASSERT(!target.host.starts_with('-') && !target.user.starts_with('-'));
    RC_ASSERT((target.user + target.host).find_first_of(" \t\n'\"`$;&|<>()\\*%!#") ==
              std::string::npos);
  } catch (const BadInput&) {
    RC_ASSERT(!junk.empty());
  }
}

}  // namespace
}  // namespace infermeter::remote
