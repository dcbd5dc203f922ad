// How the runtime talks to `devsan-codegen --serve`. Host only.
//
// That process leaves a server behind and exits, so a program that waits for all its children does
// not wait for ours. The server answers each Question on its socket with an Answer. Both are
// messages of support/channel.h, written with support/serialize.h. It ends when the socket is
// closed, after a fault, or when no question has come for a while.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/abi/program.h"

namespace devsan::abi {

inline constexpr int kCodegenSocket = 3;

struct CodegenQuestion {
  std::string digest;      // Of the module's images.
  CodegenRequest request;  // Without images, until the server asks for them.

  void serialize(auto& archive) { archive(digest, request); }
};

struct CodegenAnswer {
  enum class Kind : uint8_t { kReply, kNeedsImages, kFault };
  Kind kind = Kind::kReply;
  std::string reply;    // A serialized CodegenReply.
  int wait_status = 0;  // Of the process that failed.

  void serialize(auto& archive) { archive(kind, reply, wait_status); }
};

}  // namespace devsan::abi
