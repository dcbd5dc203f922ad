// This process's one connection to its companion.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "runtime/companion/protocol.h"
#include "runtime/companion/socket.h"

namespace devsan::companion {

// Thread-safe, and never destroyed. It connects when it is first needed; see client.h.
class Connection {
 public:
  static Connection& Get();

  const RuntimeOptions& Options();
  SharedCounters& Counters();
  // Starts a companion, unless this process is part of a run.
  void BeginRun();

  // With both, the loaded objects and script frames go first if they have changed.
  void Send(const Message& message);
  template <typename Request>
  typename Request::Reply Ask(const Request& request);

 private:
  Connection();

  bool SocketIsOurs() const;
  void ConnectLocked();
  void PrepareLocked();
  void SendLocked(const Message& message, int descriptor = -1);
  template <typename Reply>
  Reply ReceiveLocked();
  void ForgetInChild();

  std::mutex mutex_;
  int socket_ = -1;
  ino_t socket_inode_ = 0;
  FrameReader reader_;
  uint64_t objects_version_ = 0;
  size_t sent_script_frames_ = 0;
  bool has_options_ = false;
  RuntimeOptions options_;                          // Written once, before counters_ is first set.
  std::atomic<SharedCounters*> counters_{nullptr};  // Null until this process has connected.
};

}  // namespace devsan::companion
