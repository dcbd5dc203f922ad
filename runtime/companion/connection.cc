#include "runtime/companion/connection.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "runtime/companion/loaded_objects.h"
#include "runtime/companion/run_environment.h"
#include "runtime/companion/script_frames.h"
#include "runtime/companion/spawn.h"
#include "support/inode.h"
#include "support/serialize.h"

namespace devsan::companion {
namespace {

constexpr char kCompanionGone[] = "sanitizer-run has ended, so nothing more can be reported";

std::pair<SharedCounters*, int> MapCounters() {
  const int file = memfd_create("devsan-counters", MFD_CLOEXEC);
  void* memory = MAP_FAILED;
  if (file >= 0 && ftruncate(file, sizeof(SharedCounters)) == 0) {
    memory = mmap(nullptr, sizeof(SharedCounters), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  if (memory == MAP_FAILED) {
    Fail(std::string("cannot share memory with sanitizer-run: ") + std::strerror(errno));
  }
  return {static_cast<SharedCounters*>(memory), file};
}

}  // namespace

Connection& Connection::Get() {
  static auto* const connection = new Connection;
  return *connection;
}

Connection::Connection() {
  pthread_atfork(nullptr, nullptr, [] { Get().ForgetInChild(); });
}

// Another thread of the parent may have been in mid-call, so the state is made anew, not reset.
// Locking across the fork instead would fix an order with every other lock of the runtime.
void Connection::ForgetInChild() {
  if (SocketIsOurs()) close(socket_);
  std::construct_at(&mutex_);
  std::construct_at(&reader_);
  socket_ = -1;
  counters_ = nullptr;
}

const RuntimeOptions& Connection::Options() {
  Counters();
  return options_;
}

SharedCounters& Connection::Counters() {
  if (counters_ == nullptr) {
    const std::scoped_lock lock(mutex_);
    ConnectLocked();
  }
  return *counters_;
}

void Connection::BeginRun() {
  if (!RunAddress().empty()) return;
  const std::scoped_lock lock(mutex_);
  if (RunAddress().empty()) SpawnCompanion();
}

bool Connection::SocketIsOurs() const { return socket_ >= 0 && InodeOf(socket_) == socket_inode_; }

void Connection::ConnectLocked() {
  if (SocketIsOurs()) return;
  socket_ = RunAddress().empty() ? -1 : Connect(RunAddress());
  const bool is_new_companion = socket_ < 0;
  if (is_new_companion) {
    SpawnCompanion();
    socket_ = Connect(RunAddress());
    if (socket_ < 0) Fail(kCompanionGone);
  }
  socket_inode_ = InodeOf(socket_);
  reader_ = {};
  objects_version_ = 0;
  sent_script_frames_ = 0;

  const auto [counters, counters_file] = MapCounters();
  SendLocked(Hello{MpiRank()}, counters_file);
  close(counters_file);
  const RuntimeOptions options = ReceiveLocked<Hello::Reply>();
  if (!std::exchange(has_options_, true)) options_ = options;
  // The companion goes on reading the counters of a connection that the program closed.
  if (counters_ == nullptr || is_new_companion) counters_ = counters;
}

void Connection::SendLocked(const Message& message, int descriptor) {
  if (!SendFrame(socket_, Serialize(message), descriptor)) Fail(kCompanionGone);
}

template <typename Reply>
Reply Connection::ReceiveLocked() {
  std::optional<std::string> frame;
  while (!(frame = reader_.TakeFrame())) {
    if (!reader_.Fill(socket_, /*wait=*/true)) Fail(kCompanionGone);
  }
  std::optional<Reply> reply = TryDeserialize<Reply>(std::move(*frame));
  if (!reply) Fail("sanitizer-run is of another version than this program's libdevsan.so");
  return std::move(*reply);
}

void Connection::PrepareLocked() {
  ConnectLocked();
  const uint64_t version = LoadedObjectsVersion();
  if (std::exchange(objects_version_, version) != version) SendLocked(ListLoadedObjects());
  const ScriptFrames script = ScriptFramesAfter(sent_script_frames_);
  sent_script_frames_ += script.frames.size();
  if (!script.frames.empty()) SendLocked(script);
}

void Connection::Send(const Message& message) {
  const std::scoped_lock lock(mutex_);
  PrepareLocked();
  SendLocked(message);
}

template <typename Request>
typename Request::Reply Connection::Ask(const Request& request) {
  const std::scoped_lock lock(mutex_);
  PrepareLocked();
  SendLocked(request);
  return ReceiveLocked<typename Request::Reply>();
}

template Events::Reply Connection::Ask(const Events&);
template IsKernelSelected::Reply Connection::Ask(const IsKernelSelected&);
template BeginCapture::Reply Connection::Ask(const BeginCapture&);
template ReadCapture::Reply Connection::Ask(const ReadCapture&);
template PeekAtFindings::Reply Connection::Ask(const PeekAtFindings&);
template CloseCapture::Reply Connection::Ask(const CloseCapture&);

}  // namespace devsan::companion
