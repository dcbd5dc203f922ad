#include "runtime/compilation/generator.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "support/channel.h"
#include "support/file.h"
#include "support/inode.h"
#include "support/serialize.h"

namespace devsan {
namespace {

// The generator must not load what was preloaded into the program.
std::vector<char*> EnvironmentWithoutPreload() {
  std::vector<char*> variables;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  return variables;
}

// Neither a standard stream that the program has closed, nor the generator's own number.
int MoveUp(int descriptor) {
  const File low(descriptor);
  return fcntl(descriptor, F_DUPFD_CLOEXEC, abi::kCodegenSocket + 1);
}

Error NoReply(const std::string& how) {
  return {ErrorKind::kToolFailure,
          "the code generator " + how + " and gave no reply; this is a fault in devsan"};
}

Error NoReply(int wait_status) {
  return NoReply(WIFSIGNALED(wait_status)
                     ? "was ended by signal " + std::to_string(WTERMSIG(wait_status))
                     : "exited with status " + std::to_string(WEXITSTATUS(wait_status)));
}

Error NoSocket() {
  return {ErrorKind::kToolFailure,
          std::string("cannot pass a kernel to the code generator: ") + strerror(errno)};
}

}  // namespace

Result<std::unique_ptr<Generator>> Generator::Start(const std::filesystem::path& program) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return NoSocket();
  std::unique_ptr<Generator> generator(new Generator(MoveUp(ends[0])));
  const File far_end(MoveUp(ends[1]));
  if (generator->socket_ < 0 || !far_end) return NoSocket();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, far_end.descriptor(), abi::kCodegenSocket);
  std::string path = program.string();
  std::string option = "--serve";
  const std::array<char*, 3> arguments = {path.data(), option.data()};
  pid_t child = 0;
  const int error = posix_spawn(&child, path.c_str(), &actions, nullptr, arguments.data(),
                                EnvironmentWithoutPreload().data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return Error{ErrorKind::kToolFailure,
                 "cannot run " + path + ": " + strerror(error) + "; reinstall devsan"};
  }

  // If the program reaps children itself, the status is lost, and only an answer can tell.
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status != 0) return NoReply(status);
  return generator;
}

Generator::Generator(int socket) : socket_(socket), inode_(InodeOf(socket)), owner_(getpid()) {}

Generator::~Generator() {
  if (SocketIsOurs()) close(socket_);
}

bool Generator::SocketIsOurs() const { return socket_ >= 0 && InodeOf(socket_) == inode_; }

Result<std::string> Generator::Run(const Images& images, const abi::CodegenRequest& request) const {
  using enum abi::CodegenAnswer::Kind;
  abi::CodegenQuestion question = {images.digest, request};
  Result<abi::CodegenAnswer> answer = Ask(question);
  if (answer && answer->kind == kNeedsImages) {
    question.request.images = {images.bytes.begin(), images.bytes.end()};
    answer = Ask(question);
  }
  if (!answer) return answer.error();
  if (answer->kind == kFault) return NoReply(answer->wait_status);
  return std::move(answer->reply);
}

Result<abi::CodegenAnswer> Generator::Ask(const abi::CodegenQuestion& question) const {
  if (getpid() != owner_ || !SocketIsOurs()) return NoReply("was cut off");
  // One that has gone may still have said why.
  SendMessage(socket_, Serialize(question));
  std::optional<std::string> message = ReceiveMessage(socket_);
  if (!message) return NoReply("ended");
  // An empty reply cannot be read either, which the caller reports.
  return TryDeserialize<abi::CodegenAnswer>(*std::move(message)).value_or(abi::CodegenAnswer{});
}

}  // namespace devsan
