// The back end for NVIDIA GPUs. It uses only the public driver API, loaded at run time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/backends/backend.h"

namespace devsan {

// One for each GPU. `driver_library` is "libcuda.so.1", or the path of the stand-in driver.
Result<std::vector<std::unique_ptr<Backend>>> CreateCudaBackends(const std::string& driver_library);

namespace cuda {
struct Driver;
}  // namespace cuda

// One for each GPU of a driver that has been started.
Result<std::vector<std::unique_ptr<Backend>>> CreateGpuBackends(
    const std::shared_ptr<const cuda::Driver>& driver);

}  // namespace devsan
