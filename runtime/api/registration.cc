// What compilers call to register device code and to pass a launch's configuration.
#include <algorithm>
#include <array>

#include "runtime/api/call.h"
#include "runtime/api/images.h"
#include "runtime/api/session.h"
#include "runtime/core/variables.h"

namespace devsan::api {
namespace {

Module& ModuleOf(void** handle) { return *reinterpret_cast<Module*>(handle); }

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_size;
  cudaStream_t stream;
};

// A launch's arguments may themselves launch kernels. It needs no destructor, so it outlives the
// program's. It is small because our thread-local data is static, and dlopen has little room for
// it.
constexpr size_t kMaxNestedLaunches = 8;
thread_local std::array<Configuration, kMaxNestedLaunches> configurations;
thread_local size_t configuration_count = 0;

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void* fat_binary) {
  return reinterpret_cast<void**>(
      &TheModules().Add(RegisteredImagesAt(static_cast<char*>(fat_binary))));
}

void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}

void __cudaUnregisterFatBinary(void** handle) { ModuleOf(handle).unloaded = true; }

void __cudaRegisterFunction(void** handle, const char* host_function, char* /*device_function*/,
                            const char* name, int /*thread_limit*/, uint3* /*thread*/,
                            uint3* /*block*/, dim3* /*block_size*/, dim3* /*grid_size*/,
                            int* /*warp_size*/) {
  TheModules().AddKernel(ModuleOf(handle), host_function, name);
}

void __cudaRegisterVar(void** handle, char* host_variable, char* /*device_address*/,
                       const char* name, int /*is_extern*/, size_t /*size*/, int /*is_constant*/,
                       int /*is_global*/) {
  TheModules().AddVariable(ModuleOf(handle), host_variable, name);
}

void __cudaRegisterManagedVar(void** handle, void** host_pointer, char* /*device_address*/,
                              const char* name, int /*is_extern*/, size_t /*size*/,
                              int /*is_constant*/, int /*is_global*/) {
  ModuleOf(handle).managed_pointers[name] = host_pointer;
}

// Host code calls it before it first touches a managed variable.
char __cudaInitModule(void** handle) {
  const cudaError_t error = Serve(
      [&](Call& call) { return LoadModule(call.runtime(), ModuleOf(handle), call.device()); });
  if (error != cudaSuccess) Refuse("the program's managed variables could not be set up");
  return 1;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_size,
                                     cudaStream_t stream) {
  if (configuration_count == kMaxNestedLaunches) {
    // Those below were left by launches whose arguments threw.
    std::shift_left(configurations.begin(), configurations.end(), 1);
    --configuration_count;
  }
  configurations[configuration_count++] = {grid, block, shared_size, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_size, void* stream) {
  if (configuration_count == 0) {
    return Serve([](Call& call) {
      call.IsLaunch(nullptr);
      return Status{Code::kMissingConfiguration, "a kernel was called without <<<...>>>"};
    });
  }
  const Configuration& configuration = configurations[--configuration_count];
  *grid = configuration.grid;
  *block = configuration.block;
  *shared_size = configuration.shared_size;
  *static_cast<cudaStream_t*>(stream) = configuration.stream;
  return cudaSuccess;
}

}  // extern "C"
}  // namespace devsan::api
