// One checked process, as the companion sees it.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "launcher/captures.h"
#include "launcher/naming.h"
#include "launcher/relay.h"
#include "launcher/run.h"
#include "launcher/script.h"
#include "launcher/symbolizer.h"
#include "runtime/companion/protocol.h"
#include "runtime/companion/socket.h"

namespace devsan {

enum class PeerRole : uint8_t {
  kFollowed,
  kIgnored,  // Its kernels run, and what it reports is dropped.
};

class Peer {
 public:
  enum class State : uint8_t { kOpen, kClosed, kEnding };

  // Takes the socket over.
  Peer(int socket, int process_id, PeerRole role, Run& run, Symbolizer& symbolizer, Relay& relay);
  Peer(const Peer&) = delete;
  ~Peer();

  int socket() const { return socket_; }
  int process_id() const { return process_id_; }

  // Handles what has arrived. After kEnding, the process waits for Answer.
  State Receive();
  const companion::Ending& ending() const { return ending_; }
  void Answer(companion::Ending::Answer answer) const;
  // One that has run for a while, or nothing.
  const std::string& running_kernel() const { return running_kernel_; }
  // Hands the findings of open captures to the run.
  void ReleaseCaptures() { captures_.Release(); }
  // Adds the process's device, rank and counters. Its pending launches count as unfinished.
  void AddTo(report::Summary& summary) const;

 private:
  void Handle(const companion::Hello& hello);
  void Handle(const companion::LoadedObjects& loaded);
  void Handle(const companion::ScriptFrames& script);
  void Handle(const Finding& finding);
  void Handle(const Notice& notice);
  void Handle(const companion::DeviceUsed& device);
  void Handle(const companion::CodeChosen& code);
  void Handle(const companion::RunningKernel& running);
  void Handle(const companion::Events& events);
  void Handle(const companion::IsKernelSelected& request);
  void Handle(const companion::BeginCapture& request);
  void Handle(const companion::ReadCapture& request);
  void Handle(const companion::PeekAtFindings& request);
  void Handle(const companion::CloseCapture& request);

  void Reply(const auto& reply);
  void ReportDamage();
  // Zero if the process's events are not wanted.
  uint32_t TracedProcess();

  int socket_;
  int process_id_;
  PeerRole role_;
  Run& run_;
  Symbolizer& symbolizer_;
  Relay& relay_;
  Naming naming_;
  companion::FrameReader reader_;
  companion::Ending ending_;

  companion::SharedCounters* counters_ = nullptr;
  companion::DeviceUsed device_;
  std::set<std::string> architectures_;
  std::set<std::string> other_architectures_;
  std::string running_kernel_;
  std::vector<companion::LoadedObject> objects_;  // Unloaded ones stay, for older stacks.
  Script script_;
  Captures captures_;
  uint64_t next_capture_ = 1;
};

}  // namespace devsan
