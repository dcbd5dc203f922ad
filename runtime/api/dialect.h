// HIP's functions are CUDA's under other names. This is all that the rest of the API knows of them.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace devsan::api {

// The next Call of this thread goes by this name.
void CallAs(const char* hip_function);
// Calls CUDA's `function` under the name of the caller.
#define DEVSAN_AS_HIP(function, ...) (CallAs(__func__), function(__VA_ARGS__))
// The name of the Call that starts now in `function`.
const char* TakeNameOfCall(const char* function);

// `gfx` is a processor that the program has code for, or zero.
void NoteHip(uint32_t gfx = 0);
bool UsesHip();
// The first that was noted, or else a default.
uint32_t PreferredGfx();

const char* HipErrorName(cudaError_t error);

}  // namespace devsan::api
