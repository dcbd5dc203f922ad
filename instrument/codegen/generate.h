// Answers the runtime's requests: reads a module, then lifts, expands and lowers one kernel.
#pragma once

#include <optional>

#include "instrument/ptx/program.h"
#include "runtime/abi/program.h"

namespace devsan {

// Reads the request's images for all its kernels. Nothing if they are HIP's or cannot be read.
std::optional<ptx::Program> TryReadAhead(const abi::CodegenRequest& request);

// `program` is what TryReadAhead gave for these images and this architecture.
abi::CodegenReply Generate(const abi::CodegenRequest& request,
                           const std::optional<ptx::Program>& program);

}  // namespace devsan
