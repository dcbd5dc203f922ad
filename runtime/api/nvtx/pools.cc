// What a program says about its own allocators: NVTX's memory extension, and devsan/pool.h.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtMem.h>
#define NVTX_EXT_TYPES_GUARD
#include <nvtx3/nvtxDetail/nvtxExtTypes.h>

#include <cstdlib>

#include "runtime/calls/arguments.h"
#include "runtime/calls/operations/pool_pieces.h"
#include "runtime/calls/session.h"
#include "runtime/compilation/codegen_client.h"
#include "runtime/host/handles.h"

namespace devsan::api {
namespace {

using Range = nvtxMemVirtualRangeDesc_t;

// Before the program has used CUDA, its pools can only be of host memory.
template <typename... Arguments>
void Tell(void (*change)(Runtime&, const CallSite&, uint64_t, Arguments...), const char* function,
          const void* begin, Arguments... arguments) {
  if (Runtime* runtime = calls::RunningRuntime()) {
    change(*runtime, CallSite::Here(function), calls::AddressOf(begin), arguments...);
  }
}

template <typename T>
const T& ElementAt(const void* elements, size_t stride, size_t index) {
  return *reinterpret_cast<const T*>(static_cast<const char*>(elements) + stride * index);
}

nvtxMemHeapHandle_t RegisterHeap(nvtxDomainHandle_t /*domain*/, const nvtxMemHeapDesc_t* heap) {
  void* handle = NewHandle();
  if (heap->usage == NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR &&
      heap->type == NVTX_MEM_TYPE_VIRTUAL_ADDRESS) {
    const auto& range = *static_cast<const Range*>(heap->typeSpecificDesc);
    HandlesOf<Range>().Add(std::make_shared<Range>(range), handle);
    Tell(StartPool, "nvtxMemHeapRegister", range.ptr, range.size);
  }
  return static_cast<nvtxMemHeapHandle_t>(handle);
}

void UnregisterHeap(nvtxDomainHandle_t /*domain*/, nvtxMemHeapHandle_t heap) {
  if (const auto range = HandlesOf<Range>().Take(heap)) {
    Tell(EndPool, "nvtxMemHeapUnregister", range->ptr, range->size);
  }
}

void ResetHeap(nvtxDomainHandle_t /*domain*/, nvtxMemHeapHandle_t heap) {
  if (const auto range = HandlesOf<Range>().Find(heap)) {
    Tell(StartPool, "nvtxMemHeapReset", range->ptr, range->size);
  }
}

// A region's handle is its address.
void RegisterRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsRegisterBatch_t* batch) {
  if (batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  const bool is_pooled = HandlesOf<Range>().Find(batch->heap) != nullptr;
  for (size_t i = 0; i < batch->regionCount; ++i) {
    const auto& range =
        ElementAt<Range>(batch->regionDescElements, batch->regionDescElementSize, i);
    if (is_pooled) Tell(AddPiece, "nvtxMemRegionsRegister", range.ptr, range.size);
    if (batch->regionHandleElementsOut == nullptr) continue;
    batch->regionHandleElementsOut[i] =
        static_cast<nvtxMemRegionHandle_t>(calls::PointerTo(calls::AddressOf(range.ptr)));
  }
}

void ResizeRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsResizeBatch_t* batch) {
  if (batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  for (size_t i = 0; i < batch->regionDescCount; ++i) {
    const auto& range =
        ElementAt<Range>(batch->regionDescElements, batch->regionDescElementSize, i);
    Tell(AddPiece, "nvtxMemRegionsResize", range.ptr, range.size);
  }
}

void UnregisterRegions(nvtxDomainHandle_t /*domain*/,
                       const nvtxMemRegionsUnregisterBatch_t* batch) {
  for (size_t i = 0; i < batch->refCount; ++i) {
    Tell(FreePiece, "nvtxMemRegionsUnregister",
         ElementAt<nvtxMemRegionRef_t>(batch->refElements, batch->refElementSize, i).pointer);
  }
}

void NotePermissions() {
  if (Runtime* runtime = calls::RunningRuntime()) {
    runtime->reports.Report(Notice{.text = "NVTX memory permissions are not enforced"});
  }
}

// NVTX finds its tool through the environment. One that the user chose stays.
[[gnu::constructor]] void OfferToNvtx() {
  setenv("NVTX_INJECTION64_PATH", (OwnFolder() / "libdevsan.so").c_str(), 0);
}

}  // namespace

extern "C" {

int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t* module) {
  if (module->moduleId != NVTX_EXT_MODULEID_MEM || module->segmentsCount == 0 ||
      module->segments->slotCount <= NVTX3EXT_CBID_nvtxMemPermissionsAssign) {
    return 0;
  }
  const auto offer = [&](int slot, auto* function) {
    module->segments->functionSlots[slot] = reinterpret_cast<intptr_t>(function);
  };
  offer(NVTX3EXT_CBID_nvtxMemHeapRegister, RegisterHeap);
  offer(NVTX3EXT_CBID_nvtxMemHeapUnregister, UnregisterHeap);
  offer(NVTX3EXT_CBID_nvtxMemHeapReset, ResetHeap);
  offer(NVTX3EXT_CBID_nvtxMemRegionsRegister, RegisterRegions);
  offer(NVTX3EXT_CBID_nvtxMemRegionsResize, ResizeRegions);
  offer(NVTX3EXT_CBID_nvtxMemRegionsUnregister, UnregisterRegions);
  offer(NVTX3EXT_CBID_nvtxMemPermissionsAssign, NotePermissions);
  return 1;
}

void devsan_pool_allocated_v1(const void* piece, size_t size) {
  Tell(AddPiece, "devsan::PoolAllocated", piece, size);
}

void devsan_pool_freed_v1(const void* piece) { Tell(FreePiece, "devsan::PoolFreed", piece); }

}  // extern "C"
}  // namespace devsan::api
