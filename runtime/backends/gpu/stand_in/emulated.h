// --device cuda-emulated: the CUDA back end, over the stand-in driver.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/backends/backend.h"
#include "runtime/backends/cpu/cpu_backend.h"

// The stand-in's only export besides the driver's. Call it before cuInit; only the first call
// counts. It returns null, or why the options are wrong.
extern "C" const char* devsan_stand_in_configure(const devsan::CpuOptions* options);

namespace devsan {

inline constexpr const char* kEmulatedGpuName = "devsan emulated GPU";

// `library` is the path of libcuda-stand-in.so, which finds devsan-codegen beside itself.
Result<std::vector<std::unique_ptr<Backend>>> CreateEmulatedCudaBackends(const std::string& library,
                                                                         const CpuOptions& options);

}  // namespace devsan
