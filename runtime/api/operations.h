// Turns the API's descriptions of work into the core's. Streams and graphs share them.
#pragma once

#include <vector>

#include "runtime/api/call.h"

namespace devsan::api {

using Operations = std::vector<Operation>;

// Each appends to `operations`.
Status AddCopy(Operations& operations, const Region& to, const Region& from, cudaMemcpyKind kind);
Status AddCopy(Operations& operations, const cudaMemcpy3DParms* copy);

// `is_target` says which end the variable is, and `other` is the other end.
struct SymbolCopy {
  bool is_target;
  const void* symbol;
  const void* other;
  size_t size;
  size_t offset;
  cudaMemcpyKind kind;
};
Status AddCopy(Operations& operations, Call& call, const SymbolCopy& copy);

Status FindKernel(const void* function, const Symbol*& kernel);
Status AddLaunch(Operations& operations, Call& call, const std::shared_ptr<Queue>& queue,
                 const cudaKernelNodeParams& launch, size_t shared_size, bool cooperative);

}  // namespace devsan::api
