#pragma once

#include "base/system/channel.hpp"
#include "measure/testbed.hpp"
#include "record/evidence.hpp"
#include "remote/rules.hpp"

// The calls to infermeter-device, from an SSH client or from an agent.
//
// The device first sends its version. A call is the CBOR message {call, argument, timeout}. Until
// its {result} or {error}, the device may send {progress}, {subject, evidence}, a {note} for its
// owner's eyes alone, {want}, which is answered by that file's chunks, and {alive}, which is
// answered by an empty message.
namespace infermeter::remote {

// The release, with the number of these messages' format. Both ends must have the same.
std::string link_version();

struct LinkListener {
  using ChunkSink = std::function<void(const std::string&)>;
  std::function<void(const CarriedFile& file, const ChunkSink& send)> send_chunks;
  std::function<void(std::size_t subject, Evidence evidence)> on_evidence;
  ProgressListener on_progress;
  std::function<void()> on_alive;  // It may throw, to give up the call.
  std::function<void(const std::string&)> on_note;
};

// The device's own answer. After it, the link must not be used again.
class DeviceError : public Failure {
 public:
  using Failure::Failure;
};

// Every method throws DeviceError, BadInput, ChannelClosed, or ChannelTimeout after `timeout`
// without a sign of life.
class Link {
 public:
  Link(Channel& channel, Duration timeout);

  Json call(const std::string& name, Json argument, const LinkListener& listener = {});
  void run_job(const std::string& shipment, const Rules& rules, Duration round_trip,
               const LinkListener& listener);

 private:
  void pass_on(const Json& message, const LinkListener& listener);

  Channel& channel_;
  Duration timeout_;
};

}  // namespace infermeter::remote
