#include "runtime/compilation/codegen_client.h"

#include <cpuid.h>
#include <dlfcn.h>
#include <sys/stat.h>

#include <array>
#include <utility>

#include "runtime/compilation/generator.h"
#include "support/serialize.h"

namespace devsan {
namespace {

std::string HostCpuIdentity() {
  std::array<unsigned, 4> basic{};
  std::array<unsigned, 4> extended{};
  __get_cpuid_count(1, 0, basic.data(), &basic[1], &basic[2], &basic[3]);
  __get_cpuid_count(7, 0, extended.data(), &extended[1], &extended[2], &extended[3]);
  basic[1] = 0;  // It holds the number of the core that we happen to run on.
  return Serialize(basic) + Serialize(extended);
}

std::string FileIdentity(const std::filesystem::path& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  return Serialize(
      std::array<int64_t, 3>{status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec});
}

}  // namespace

std::filesystem::path OwnFolder() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&OwnFolder), &info);
  std::error_code ignored;
  return std::filesystem::absolute(info.dli_fname, ignored).parent_path();
}

CodegenClient::CodegenClient(std::filesystem::path generator, CodeCache cache)
    : generator_(std::move(generator)),
      cache_(std::move(cache)),
      identity_(Serialize(abi::kVersion) + FileIdentity(generator_) + HostCpuIdentity()) {}

CodegenClient::~CodegenClient() = default;

Result<abi::CodegenReply> CodegenClient::Run(const Images& images,
                                             const abi::CodegenRequest& request) {
  const std::string key = identity_ + Serialize(request) + images.digest;
  if (std::optional<std::string> cached = cache_.Find(key)) {
    if (auto reply = TryDeserialize<abi::CodegenReply>(*std::move(cached)))
      return *std::move(reply);
  }
  Result<std::string> reply_bytes = RunGenerator(images, request);
  if (!reply_bytes) return reply_bytes.error();
  std::optional<abi::CodegenReply> reply = TryDeserialize<abi::CodegenReply>(*reply_bytes);
  if (!reply) {
    return Error{ErrorKind::kToolFailure,
                 generator_.string() + " gave a reply that cannot be read; reinstall devsan"};
  }
  if (!reply->error.empty()) return Error{ErrorKind::kUnsupported, reply->error};
  cache_.Store(key, *reply_bytes);
  return *std::move(reply);
}

Result<std::string> CodegenClient::RunGenerator(const Images& images,
                                                const abi::CodegenRequest& request) {
  while (true) {
    std::unique_ptr<Generator> generator = TryTakeIdle();
    const bool is_new = generator == nullptr;
    if (is_new) {
      Result<std::unique_ptr<Generator>> started = Generator::Start(generator_);
      if (!started) return started.error();
      generator = std::move(*started);
    }
    Result<std::string> reply = generator->Run(images, request);
    if (reply) {
      const std::scoped_lock lock(mutex_);
      idle_.push_back(std::move(generator));
    }
    // An old one may have left, so only a new one's failure counts.
    if (reply || is_new) return reply;
  }
}

std::unique_ptr<Generator> CodegenClient::TryTakeIdle() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::unique_ptr<Generator> generator = std::move(idle_.back());
  idle_.pop_back();
  return generator;
}

}  // namespace devsan
