// One running devsan-codegen. See abi/codegen_service.h.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>

#include "runtime/abi/codegen_service.h"
#include "runtime/compilation/images.h"
#include "support/result.h"

namespace devsan {

// Every error is a kToolFailure, after which the generator is of no more use.
class Generator {
 public:
  static Result<std::unique_ptr<Generator>> Start(const std::filesystem::path& program);

  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;
  ~Generator();

  // Gives a serialized CodegenReply.
  Result<std::string> Run(const Images& images, const abi::CodegenRequest& request) const;

 private:
  explicit Generator(int socket);

  bool SocketIsOurs() const;
  Result<abi::CodegenAnswer> Ask(const abi::CodegenQuestion& question) const;

  int socket_;
  ino_t inode_;
  pid_t owner_;
};

}  // namespace devsan
