#include "instrument/codegen/server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "instrument/codegen/generate.h"
#include "runtime/abi/codegen_service.h"
#include "support/channel.h"
#include "support/serialize.h"

namespace devsan {
namespace {

using Answer = abi::CodegenAnswer;

// A fork of the program can keep the socket open for ever.
constexpr timeval kIdleLimit = {.tv_sec = 10};
constexpr size_t kMostModules = 8;

struct KnownModule {
  std::string digest;
  uint32_t architecture;
  std::vector<std::string> images;
  std::optional<ptx::Program> program;
};

bool Send(const Answer& answer) { return SendMessage(abi::kCodegenSocket, Serialize(answer)); }

class Server {
 public:
  // False if it can answer no more.
  bool Serve(abi::CodegenQuestion question) {
    KnownModule* module = TryFind(question);
    if (module == nullptr) return Send({.kind = Answer::Kind::kNeedsImages});
    // A process of its own gives its memory back, and leaves nothing in LLVM's globals.
    const pid_t worker = fork();
    if (worker == 0) {
      question.request.images = std::move(module->images);
      _exit(Send({.reply = Serialize(Generate(question.request, module->program))}) ? 0 : 1);
    }
    int status = 0;
    if (worker < 0 || TEMP_FAILURE_RETRY(waitpid(worker, &status, 0)) < 0) return false;
    if (status != 0) Send({.kind = Answer::Kind::kFault, .wait_status = status});
    return status == 0;
  }

 private:
  KnownModule* TryFind(abi::CodegenQuestion& question) {
    abi::CodegenRequest& request = question.request;
    const auto known = std::ranges::find_if(modules_, [&](const KnownModule& module) {
      return module.digest == question.digest && module.architecture == request.target.architecture;
    });
    if (known != modules_.end()) {
      modules_.splice(modules_.begin(), modules_, known);
    } else if (request.images.empty()) {
      return nullptr;
    } else {
      if (modules_.size() == kMostModules) modules_.pop_back();
      std::optional<ptx::Program> program = TryReadAhead(request);
      modules_.emplace_front(question.digest, request.target.architecture,
                             std::move(request.images), std::move(program));
    }
    return &modules_.front();
  }

  std::list<KnownModule> modules_;  // The latest first.
};

// Whoever reads one of the program's pipes would otherwise wait for us. Errors stay visible.
void ReleaseProgramFiles() {
  std::vector<int> inherited;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    inherited.push_back(std::stoi(entry.path().filename()));
  }
  for (const int descriptor : inherited) {
    if (descriptor > abi::kCodegenSocket) close(descriptor);
  }
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  dup2(nothing, STDIN_FILENO);
  dup2(nothing, STDOUT_FILENO);
}

}  // namespace

int StartServer() {
  if (setsockopt(abi::kCodegenSocket, SOL_SOCKET, SO_RCVTIMEO, &kIdleLimit, sizeof kIdleLimit) != 0)
    return 2;
  if (const pid_t server = fork(); server != 0) return server < 0 ? 1 : 0;
  ReleaseProgramFiles();
  fcntl(abi::kCodegenSocket, F_SETFD, FD_CLOEXEC);
  std::signal(SIGCHLD, SIG_DFL);
  Server server;
  while (std::optional<std::string> message = ReceiveMessage(abi::kCodegenSocket)) {
    auto question = TryDeserialize<abi::CodegenQuestion>(*std::move(message));
    if (!question || !server.Serve(*std::move(question))) return 1;
  }
  return 0;
}

}  // namespace devsan
