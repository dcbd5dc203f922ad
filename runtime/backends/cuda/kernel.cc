#include "runtime/backends/cuda/kernel.h"

#include <algorithm>
#include <array>

namespace devsan::cuda {
namespace {

// Warps are spread over a multiprocessor's four quarters, and registers come in eights.
uint32_t RegisterLimit(const Gpu& gpu, uint32_t block_threads) {
  constexpr uint32_t kQuad = 4 * abi::kWarpSize;
  constexpr uint32_t kMostRegisters = 255;
  const uint32_t threads = (std::max(block_threads, 1U) + kQuad - 1) / kQuad * kQuad;
  const uint32_t registers = gpu.Attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  return std::min(registers / threads / 8 * 8, kMostRegisters);
}

void* AsOption(size_t value) {
  return reinterpret_cast<void*>(value);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

Result<CUfunction> Kernel::FunctionFor(uint32_t block_threads) {
  const uint32_t limit = RegisterLimit(gpu_, block_threads);
  const std::scoped_lock lock(mutex_);
  const auto driver = gpu_.Enter();
  // A function that fits serves, so most kernels are compiled once.
  if (const auto fitting = functions_.upper_bound(limit); fitting != functions_.begin()) {
    return std::prev(fitting)->second;
  }

  std::string log(4096, '\0');
  std::array options = {CU_JIT_MAX_REGISTERS, CU_JIT_ERROR_LOG_BUFFER,
                        CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array values = {AsOption(limit), static_cast<void*>(log.data()), AsOption(log.size() - 1)};
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUresult status = driver->cuModuleLoadDataEx(&module, ptx_.c_str(), options.size(),
                                               options.data(), values.data());
  if (status == CUDA_SUCCESS)
    status = driver->cuModuleGetFunction(&function, module, name_.c_str());
  if (status == CUDA_SUCCESS) {
    status = driver->cuFuncSetAttribute(
        function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        gpu_.Attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  }
  if (Failure failure = driver->Check(status, "load the instrumented kernel")) {
    log.resize(log.find('\0'));
    if (!log.empty()) failure->message += ": " + log;
    return *failure;
  }
  int registers = 0;
  driver->cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
  return functions_[std::min<uint32_t>(registers, limit)] = function;
}

uint32_t Kernel::SharedSize(uint32_t dynamic_shared_size) const {
  // The first word passes the number of the block's scratch slot around.
  return std::max<uint32_t>(static_shared_size_ + dynamic_shared_size, sizeof(uint32_t));
}

int Kernel::ResidentBlocks(CUfunction function, uint32_t block_threads, uint32_t shared_size) {
  int blocks = 0;
  gpu_.Enter()->cuOccupancyMaxActiveBlocksPerMultiprocessor(
      &blocks, function, static_cast<int>(block_threads), shared_size);
  return blocks;
}

int Kernel::Occupancy(uint32_t block_threads, uint32_t dynamic_shared_size) {
  Result<CUfunction> function = FunctionFor(block_threads);
  return function ? ResidentBlocks(*function, block_threads, SharedSize(dynamic_shared_size)) : 0;
}

}  // namespace devsan::cuda
