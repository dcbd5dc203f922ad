// Pools of stream-ordered memory, as the program names them.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "runtime/api/call.h"
#include "runtime/core/shared_memory.h"

namespace devsan::api {

struct Pool {
  enum class Kind : uint8_t { kDefault, kCreated, kImported };

  Device* device = nullptr;
  Kind kind = Kind::kCreated;
  // An empty file, by which processes know the pool. Null if it cannot be exported.
  std::shared_ptr<SharedMemory> token;
  const std::shared_ptr<MemoryPool> memory = std::make_shared<MemoryPool>();
  // By cudaMemPoolAttr: three switches and the release threshold, which change nothing here.
  std::array<std::atomic<uint64_t>, cudaMemPoolAttrReleaseThreshold + 1> settings = {0, 1, 1, 1};
};

Handles<Pool>& Pools();
Status FindPool(cudaMemPool_t handle, std::shared_ptr<Pool>& pool);
Status FindLocation(const Call& call, const cudaMemLocation& location, Device*& device);
// As FindLocation, and fails unless that device can be given access to `owner`'s memory.
Status FindUser(const Call& call, const Device& owner, const cudaMemAccessDesc& access,
                Device*& user);

}  // namespace devsan::api
