// The thread's last error, and the names of errors.
#include "runtime/api/call.h"

namespace devsan::api {
namespace {

struct ErrorText {
  cudaError_t error;
  const char* name;
  const char* text;
};

constexpr ErrorText kErrors[] = {
#define DEVSAN_ERROR(name, text) {name, #name, text},
#include "runtime/api/errors.inc"
#undef DEVSAN_ERROR
};

const ErrorText& TextOf(cudaError_t error) {
  static constexpr ErrorText kUnknown{{}, "unrecognized error code", "unrecognized error code"};
  for (const ErrorText& known : kErrors) {
    if (known.error == error) return known;
  }
  return kUnknown;
}

}  // namespace

extern "C" {

const char* cudaGetErrorName(cudaError_t error) { return TextOf(error).name; }

const char* cudaGetErrorString(cudaError_t error) { return TextOf(error).text; }

cudaError_t cudaPeekAtLastError() { return LastError(); }

cudaError_t cudaGetLastError() { return std::exchange(LastError(), cudaSuccess); }

}  // extern "C"
}  // namespace devsan::api
