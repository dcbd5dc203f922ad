// CUDA's driver API, as a table. Its symbols have names of our own, so that they hide nothing of a
// real driver's; libcuda.cc and lookup.cc give them their public names.

// cuda.h then declares every form of each function, under its own symbol.
#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#include <cuda.h>
#include <cudaProfiler.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "runtime/api/common/device_properties.h"
#include "runtime/api/common/entry_point.h"
#include "runtime/api/common/images.h"
#include "runtime/api/common/nvidia_graphs.h"
#include "runtime/api/common/real_driver.h"
#include "runtime/api/common/variants.h"
#include "runtime/api/driver/arrays.h"
#include "runtime/api/driver/contexts.h"
#include "runtime/api/driver/copies.h"
#include "runtime/api/driver/errors.h"
#include "runtime/api/driver/graphs.h"
#include "runtime/api/driver/links.h"
#include "runtime/api/driver/lookup.h"
#include "runtime/api/driver/modules.h"
#include "runtime/api/driver/pointers.h"
#include "runtime/calls/arguments.h"
#include "runtime/calls/arrays.h"
#include "runtime/calls/batched_copies.h"
#include "runtime/calls/call.h"
#include "runtime/calls/devices.h"
#include "runtime/calls/graphs/node_parameters.h"
#include "runtime/calls/graphs/structure.h"
#include "runtime/calls/graphs/user_objects.h"
#include "runtime/calls/interprocess.h"
#include "runtime/calls/kernels.h"
#include "runtime/calls/libraries.h"
#include "runtime/calls/managed_memory.h"
#include "runtime/calls/mapped_memory.h"
#include "runtime/calls/memory.h"
#include "runtime/calls/memory_pools.h"
#include "runtime/calls/stream_values.h"
#include "runtime/calls/streams.h"
#include "runtime/calls/textures.h"
#include "runtime/calls/transfers.h"
#include "runtime/host/status.h"

namespace devsan::api::driver {
namespace {

// It needs no device.
template <int kValue>
int GetConstant(int* result) {
  if (result == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *result = kValue;
  return CUDA_SUCCESS;
}

// NVRTC asks for the driver's private tables, and does without them.
int GetExportTable(const void** table) {
  if (table == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *table = nullptr;
  return CUDA_ERROR_NOT_FOUND;
}

// Our reports take the place of the driver's log, so the function is never called. PyTorch
// registers one as it is imported, which must not start a device.
int RegisterLogCallback(void* function, void* /*data*/, void** handle) {
  if (function == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (handle != nullptr) *handle = function;
  return CUDA_SUCCESS;
}

int UnregisterLogCallback(void* handle) {
  return handle != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

Status GetDriverAttribute(Call& call, int* value, int attribute, int ordinal) {
  if (attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED ||
      attribute == CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) {
    attribute = CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED;  // The same devices have them.
  }
  return GetAttribute(call, value, attribute, ordinal);
}

Status GetTotalIn32Bits(Call& call, unsigned* size, int ordinal) {
  size_t total = 0;
  DEVSAN_TRY(GetTotalMemory(call, &total, ordinal));
  return Give(size, std::min<size_t>(total, UINT32_MAX));
}

Status GetFreeIn32Bits(Call& call, unsigned* free, unsigned* total) {
  size_t size = 0;
  DEVSAN_TRY(GetFreeMemory(call, &size, nullptr));
  DEVSAN_TRY(Give(free, std::min<size_t>(size, UINT32_MAX)));
  return GetTotalIn32Bits(call, total, call.device().index());
}

Status AllocateSome(Call& call, Address* address, size_t size) {
  return size != 0 ? AllocateOnDevice(call, address, size) : InvalidValue("the size is zero");
}

// We cannot map a GPU's memory, so there its driver does, and the memory counts as a library's.
template <auto kOurs>
struct UnlessOnGpu;

template <typename... Parameters, Status (*kOurs)(Call&, Parameters...)>
struct UnlessOnGpu<kOurs> {
  static Status Serve(Call& call, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e) {
    const ArgumentWords words = {a, b, c, d, e};
    if (const std::optional<int> status = TryRealDriver(call.site().function, words)) {
      const auto code = static_cast<Code>(*status);
      return {.code = code, .expected = code == Code::kNotSupported || code == Code::kNotPermitted};
    }
    std::tuple<Parameters...> arguments;
    const uint64_t* word = words.data();
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an argument may be a pointer
    std::apply([&](auto&... each) { (std::memcpy(&each, word++, sizeof each), ...); }, arguments);
    return std::apply([&](Parameters... each) { return kOurs(call, each...); }, arguments);
  }
};

}  // namespace

// `version` is the end of the symbol, such as _v2. Reports leave it out, as the program does.
#define DEVSAN_FORM(name, version, ...)              \
  DEVSAN_CHECK_FIT(::cu##name##version, __VA_ARGS__) \
  DEVSAN_ENTRY_POINT(devsan_cu##name##version##_v1, (kDriver, "cu" #name), __VA_ARGS__)
#define DEVSAN_PER_THREAD(name, suffix, ...) \
  DEVSAN_ENTRY_POINT(devsan_cu##name##suffix##_v1, (kDriver, "cu" #name, true), __VA_ARGS__)
#define DEVSAN_CALL(name, ...) DEVSAN_FORM(name, , __VA_ARGS__)
#define DEVSAN_BOTH_FORMS(name, ...) \
  DEVSAN_CALL(name, __VA_ARGS__) DEVSAN_FORM(name, _v2, __VA_ARGS__)
#define DEVSAN_STREAMED_FORM(name, version, ...) \
  DEVSAN_FORM(name, version, __VA_ARGS__) DEVSAN_PER_THREAD(name, version##_ptsz, __VA_ARGS__)
// The function's last parameter is a stream, which this form lacks.
#define DEVSAN_SYNCHRONOUS_V2(name, function)                     \
  DEVSAN_FORM(name, _v2, WithoutLast<1, function>::Synchronously) \
  DEVSAN_PER_THREAD(name, _v2_ptds, WithoutLast<1, function>::Synchronously)
#define DEVSAN_COPY(name, function) \
  DEVSAN_SYNCHRONOUS_V2(name, function) DEVSAN_STREAMED_FORM(name##Async, _v2, function)
#define DEVSAN_MEMSET(name, function) \
  DEVSAN_SYNCHRONOUS_V2(name, function) DEVSAN_STREAMED(name##Async, function)
#define DEVSAN_VALUE(name, kind, Value)                             \
  DEVSAN_STREAMED(name, RunValueStep<ValueStep::Kind::kind, Value>) \
  DEVSAN_STREAMED_FORM(name, _v2, RunValueStep<ValueStep::Kind::kind, Value>)
#define DEVSAN_MAPPING(name, function)   \
  DEVSAN_CHECK_FIT(::cu##name, function) \
  DEVSAN_ENTRY_POINT(devsan_cu##name##_v1, (kDriver, "cu" #name), UnlessOnGpu<function>::Serve)

#pragma clang diagnostic ignored "-Wdeprecated-declarations"
#include "runtime/api/common/universal_calls.inc"
// It needs the macros of the first.
#include "runtime/api/common/nvidia_calls.inc"

// clang-format off
DEVSAN_CALL(Init, Initialize)
DEVSAN_CALL(DriverGetVersion, GetConstant<CUDA_VERSION>)
DEVSAN_CALL(GetProcAddress, GetProcAddressIn11)
DEVSAN_FORM(GetProcAddress, _v2, GetProcAddress)
DEVSAN_CALL(GetExportTable, GetExportTable)
DEVSAN_CALL(LogsRegisterCallback, RegisterLogCallback)
DEVSAN_CALL(LogsUnregisterCallback, UnregisterLogCallback)
DEVSAN_CALL(GetErrorName, GetErrorName)
DEVSAN_CALL(GetErrorString, GetErrorText)
DEVSAN_CALL(DeviceGetCount, GetDeviceCount)
DEVSAN_CALL(DeviceGet, GetDeviceHandle)
DEVSAN_CALL(DeviceGetName, GetDeviceName)
DEVSAN_BOTH_FORMS(DeviceGetUuid, GetUuid)
DEVSAN_CALL(DeviceTotalMem, GetTotalIn32Bits)
DEVSAN_FORM(DeviceTotalMem, _v2, GetTotalMemory)
DEVSAN_CALL(DeviceGetAttribute, GetDriverAttribute)
DEVSAN_CALL(DeviceComputeCapability, GetComputeCapability)

DEVSAN_CALL(DevicePrimaryCtxRetain, RetainPrimary)
DEVSAN_BOTH_FORMS(DevicePrimaryCtxRelease, ReleasePrimary)
DEVSAN_BOTH_FORMS(DevicePrimaryCtxReset, ResetPrimary)
DEVSAN_BOTH_FORMS(DevicePrimaryCtxSetFlags, SetPrimaryFlags)
DEVSAN_CALL(DevicePrimaryCtxGetState, GetPrimaryState)
DEVSAN_BOTH_FORMS(CtxCreate, CreateContext)
DEVSAN_FORM(CtxCreate, _v3, CreateWithAffinities)
DEVSAN_FORM(CtxCreate, _v4, CreateWithParameters)
DEVSAN_BOTH_FORMS(CtxDestroy, DestroyContext)
// PyCUDA calls these two. The shape matters only to cuLaunch, which we refuse.
DEVSAN_CALL(CtxDetach, DestroyContext)
DEVSAN_CALL(FuncSetBlockShape, CheckKernel)
DEVSAN_BOTH_FORMS(CtxPushCurrent, PushContext)
DEVSAN_BOTH_FORMS(CtxPopCurrent, PopContext)
DEVSAN_CALL(CtxSetCurrent, SetContext)
DEVSAN_CALL(CtxGetCurrent, GetContext)
DEVSAN_CALL(CtxGetDevice, WithoutLast<1, GetContextDevice>::Serve)
DEVSAN_FORM(CtxGetDevice, _v2, GetContextDevice)
DEVSAN_CALL(CtxSynchronize, WithoutLast<1, AwaitContext>::Serve)
DEVSAN_FORM(CtxSynchronize, _v2, AwaitContext)
DEVSAN_CALL(CtxGetId, GetContextId)
DEVSAN_CALL(CtxGetApiVersion, GetContextVersion)
DEVSAN_CALL(CtxGetFlags, GetContextFlags)
DEVSAN_CALL(CtxSetFlags, SetContextFlags)
DEVSAN_CALL(CtxSetLimit, SetLimit)
DEVSAN_CALL(CtxGetLimit, GetLimit)
DEVSAN_CALL(CtxSetCacheConfig, SetCacheHint)
DEVSAN_CALL(CtxGetCacheConfig, GetCacheHint)
DEVSAN_CALL(CtxSetSharedMemConfig, SetBankWidth)
DEVSAN_CALL(CtxGetSharedMemConfig, GetBankWidth)
DEVSAN_CALL(CtxGetStreamPriorityRange, GetPriorityRange)
DEVSAN_CALL(CtxEnablePeerAccess, EnableContextAccess)
DEVSAN_CALL(CtxDisablePeerAccess, DisableContextAccess)

DEVSAN_FORM(MemAlloc, _v2, AllocateSome)
DEVSAN_FORM(MemAllocPitch, _v2, AllocateRows)
DEVSAN_CALL(MemAllocManaged, AllocateManaged)
DEVSAN_STREAMED(MemAllocAsync, AllocateAsync)
DEVSAN_STREAMED(MemAllocFromPoolAsync, AllocateFromPool)
DEVSAN_FORM(MemAllocHost, _v2, WithoutLast<1, AllocatePinned>::Serve)
DEVSAN_CALL(MemHostAlloc, AllocatePinned)
DEVSAN_FORM(MemHostGetDevicePointer, _v2, GetPinnedAddress)
DEVSAN_CALL(MemHostGetFlags, GetPinnedFlags)
DEVSAN_BOTH_FORMS(MemHostRegister, RegisterHostMemory)
DEVSAN_CALL(MemHostUnregister, UnregisterHostMemory)
DEVSAN_FORM(MemFree, _v2, FreeOnDevice)
DEVSAN_STREAMED(MemFreeAsync, FreeAsync)
DEVSAN_CALL(MemFreeHost, FreePinned)
DEVSAN_CALL(MemGetInfo, GetFreeIn32Bits)
DEVSAN_FORM(MemGetInfo, _v2, GetFreeMemory)
DEVSAN_FORM(MemGetAddressRange, _v2, GetAddressRange)
DEVSAN_CALL(MemAdvise, AdviseByOrdinal)
DEVSAN_FORM(MemAdvise, _v2, Advise)
DEVSAN_STREAMED(MemPrefetchAsync, PrefetchByOrdinal)
DEVSAN_STREAMED_FORM(MemPrefetchAsync, _v2, Prefetch)
DEVSAN_CALL(PointerGetAttribute, GetPointerAttribute)
DEVSAN_CALL(PointerGetAttributes, GetPointerAttributes)
DEVSAN_CALL(PointerSetAttribute, SetPointerAttribute)
DEVSAN_CALL(MemPoolExportToShareableHandle, WithoutLast<1, ExportPool>::Serve)
DEVSAN_CALL(MemPoolImportFromShareableHandle, WithoutLast<1, ImportPool>::Serve)
DEVSAN_FORM(IpcOpenMemHandle, _v2, ImportAllocation)

DEVSAN_MAPPING(MemGetAllocationGranularity, GetGranularity)
DEVSAN_MAPPING(MemAddressReserve, ReserveAddresses)
DEVSAN_MAPPING(MemAddressFree, FreeAddresses)
DEVSAN_MAPPING(MemCreate, CreatePhysical)
DEVSAN_MAPPING(MemRelease, ReleasePhysical)
DEVSAN_MAPPING(MemGetAllocationPropertiesFromHandle, GetPhysicalProperties)
DEVSAN_MAPPING(MemMap, MapPhysical)
DEVSAN_MAPPING(MemUnmap, UnmapPhysical)
DEVSAN_MAPPING(MemSetAccess, SetMappedAccess)
DEVSAN_MAPPING(MemExportToShareableHandle, ExportPhysical)
DEVSAN_MAPPING(MemImportFromShareableHandle, ImportPhysical)

DEVSAN_TRANSFER(Memcpy, CopyOneWay<Direction::kInferred>)
DEVSAN_COPY(MemcpyHtoD, CopyOneWay<Direction::kHostToDevice>)
DEVSAN_COPY(MemcpyDtoH, CopyOneWay<Direction::kDeviceToHost>)
DEVSAN_COPY(MemcpyDtoD, CopyOneWay<Direction::kDeviceToDevice>)
DEVSAN_COPY(MemcpyHtoA, CopyToRow<Direction::kHostToDevice>)
DEVSAN_COPY(MemcpyAtoH, CopyFromRow<Direction::kDeviceToHost>)
DEVSAN_SYNCHRONOUS_V2(MemcpyDtoA, CopyToRow<Direction::kDeviceToDevice>)
DEVSAN_SYNCHRONOUS_V2(MemcpyAtoD, CopyFromRow<Direction::kDeviceToDevice>)
DEVSAN_SYNCHRONOUS_V2(MemcpyAtoA, CopyBetweenRows)
DEVSAN_COPY(Memcpy2D, Copy2D)
DEVSAN_SYNCHRONOUS_V2(Memcpy2DUnaligned, Copy2D)
DEVSAN_COPY(Memcpy3D, Copy3D)
DEVSAN_CALL(MemcpyPeer, CopyToContext)
DEVSAN_PER_THREAD(MemcpyPeer, _ptds, CopyToContext)
DEVSAN_STREAMED(MemcpyPeerAsync, CopyToContextAsync)
DEVSAN_CALL(Memcpy3DPeer, Copy3DToContext)
DEVSAN_PER_THREAD(Memcpy3DPeer, _ptds, Copy3DToContext)
DEVSAN_STREAMED(Memcpy3DPeerAsync, Copy3DToContextAsync)
DEVSAN_STREAMED(MemcpyBatchAsync, CopyBatchIn12)
DEVSAN_STREAMED_FORM(MemcpyBatchAsync, _v2, CopyBatch)
DEVSAN_STREAMED(Memcpy3DBatchAsync, CopyBoxBatchIn12)
DEVSAN_STREAMED_FORM(Memcpy3DBatchAsync, _v2, CopyBoxBatch)
DEVSAN_MEMSET(MemsetD8, FillValues<uint8_t>)
DEVSAN_MEMSET(MemsetD16, FillValues<uint16_t>)
DEVSAN_MEMSET(MemsetD32, FillValues<uint32_t>)
DEVSAN_MEMSET(MemsetD2D8, FillRowsOf<uint8_t>)
DEVSAN_MEMSET(MemsetD2D16, FillRowsOf<uint16_t>)
DEVSAN_MEMSET(MemsetD2D32, FillRowsOf<uint32_t>)

DEVSAN_FORM(ArrayCreate, _v2, Create2D)
DEVSAN_FORM(Array3DCreate, _v2, Create3D)
DEVSAN_FORM(ArrayGetDescriptor, _v2, Describe2D)
DEVSAN_FORM(Array3DGetDescriptor, _v2, Describe3D)
DEVSAN_CALL(ArrayDestroy, FreeArray)
DEVSAN_CALL(TexObjectCreate, CreateTextureObject)
DEVSAN_CALL(TexObjectDestroy, DestroyTexture)
DEVSAN_CALL(SurfObjectCreate, CreateSurfaceObject)
DEVSAN_CALL(SurfObjectDestroy, DestroySurface)

DEVSAN_CALL(StreamCreate, WithoutLast<1, CreateStream>::Serve)
DEVSAN_FORM(StreamDestroy, _v2, DestroyStream)
DEVSAN_STREAMED(StreamGetCtx, WithoutLast<1, GetStreamContext>::Serve)
DEVSAN_STREAMED_FORM(StreamGetCtx, _v2, GetStreamContext)
DEVSAN_VALUE(StreamWriteValue32, kWrite32, uint32_t)
DEVSAN_VALUE(StreamWriteValue64, kWrite64, uint64_t)
DEVSAN_VALUE(StreamWaitValue32, kAwait32, uint32_t)
DEVSAN_VALUE(StreamWaitValue64, kAwait64, uint64_t)
DEVSAN_STREAMED(StreamBatchMemOp, RunValueSteps)
DEVSAN_STREAMED_FORM(StreamBatchMemOp, _v2, RunValueSteps)
DEVSAN_CALL(EventCreate, CreateEvent)
DEVSAN_FORM(EventDestroy, _v2, DestroyEvent)
DEVSAN_FORM(EventElapsedTime, _v2, GetElapsedTime)

DEVSAN_CALL(ModuleLoad, LoadModuleFile)
DEVSAN_CALL(ModuleLoadData, LoadModuleImage)
DEVSAN_CALL(ModuleLoadFatBinary, LoadModuleImage)
DEVSAN_CALL(ModuleLoadDataEx, LoadWithOptions)
DEVSAN_CALL(ModuleUnload, UnloadLibrary)
DEVSAN_CALL(ModuleGetLoadingMode, GetConstant<CU_MODULE_LAZY_LOADING>)
DEVSAN_CALL(ModuleGetFunction, FindKernelIn)
DEVSAN_CALL(ModuleGetFunctionCount, CountKernelsIn)
DEVSAN_CALL(ModuleEnumerateFunctions, ListKernelsIn)
DEVSAN_FORM(ModuleGetGlobal, _v2, FindVariableIn)
DEVSAN_CALL(LibraryGetModule, CheckLibrary)
DEVSAN_BOTH_FORMS(LinkCreate, CreateLinker)
DEVSAN_BOTH_FORMS(LinkAddData, AddToLinker)
DEVSAN_BOTH_FORMS(LinkAddFile, AddFileToLinker)
DEVSAN_CALL(LinkComplete, CompleteLink)
DEVSAN_CALL(LinkDestroy, DestroyLinker)

DEVSAN_STREAMED(LaunchKernel, LaunchFunction)
DEVSAN_STREAMED(LaunchKernelEx, LaunchAsConfigured)
DEVSAN_STREAMED(LaunchCooperativeKernel, LaunchCooperativeFunction)
DEVSAN_CALL(FuncGetAttribute, GetFunctionAttribute)
DEVSAN_CALL(FuncGetModule, GetLibraryOf)
DEVSAN_CALL(FuncIsLoaded, GetLoadingState)
DEVSAN_CALL(FuncLoad, CheckKernel)
DEVSAN_CALL(KernelGetFunction, GetFunctionHandle)
DEVSAN_CALL(KernelGetLibrary, GetLibraryOf)
DEVSAN_CALL(KernelGetName, GetKernelName)
DEVSAN_CALL(KernelGetParamInfo, GetParameter)
DEVSAN_CALL(KernelGetAttribute, GetKernelAttribute)
DEVSAN_CALL(KernelSetAttribute, SetLibraryKernelAttribute)
DEVSAN_CALL(KernelSetCacheConfig, CheckKernel)
DEVSAN_CALL(OccupancyMaxPotentialBlockSize, ChooseBlockSize)
DEVSAN_CALL(OccupancyMaxPotentialBlockSizeWithFlags, ChooseBlockSize)
DEVSAN_CALL(OccupancyMaxPotentialClusterSize, GetLargestCluster)
DEVSAN_CALL(OccupancyMaxActiveClusters, CountResidentClusters)

DEVSAN_STREAMED(StreamBeginCapture, WithoutLast<1, BeginCapture>::Serve)
DEVSAN_STREAMED_FORM(StreamBeginCapture, _v2, BeginCapture)
DEVSAN_STREAMED(StreamGetCaptureInfo, WithoutLast<3, GetCaptureInfo>::Serve)
DEVSAN_STREAMED_FORM(StreamGetCaptureInfo, _v2, GetCaptureInfo)
DEVSAN_STREAMED_FORM(StreamGetCaptureInfo, _v3, GetCaptureInfoWithData)
DEVSAN_STREAMED(StreamUpdateCaptureDependencies, UpdateCaptureTail)
DEVSAN_STREAMED_FORM(StreamUpdateCaptureDependencies, _v2, UpdateCaptureTailWithData)

DEVSAN_NODE(Kernel, SetParams, , DescribeKernelNode)
DEVSAN_FORM(GraphAddKernelNode, _v2, Work<DescribeFunctionNode>::Add)
DEVSAN_FORM(GraphKernelNodeSetParams, _v2, Work<DescribeFunctionNode>::Set)
DEVSAN_FORM(GraphExecKernelNodeSetParams, _v2, Work<DescribeFunctionNode>::SetInInstance)
DEVSAN_CALL(GraphKernelNodeGetParams, GetFunctionNodeIn11)
DEVSAN_FORM(GraphKernelNodeGetParams, _v2, GetFunctionNode)
DEVSAN_NODE(Memcpy, SetParams, , DescribeCopyNode)
DEVSAN_CALL(GraphMemcpyNodeGetParams, GetDriverCopyNode)
DEVSAN_CALL(GraphAddNode, Work<DescribeDriverNode>::Add)
DEVSAN_FORM(GraphAddNode, _v2, Work<DescribeDriverNode>::AddWithEdgeData)
DEVSAN_CALL(GraphNodeSetParams, Work<DescribeDriverNode>::Set)
DEVSAN_CALL(GraphExecNodeSetParams, Work<DescribeDriverNode>::SetInInstance)
DEVSAN_CALL(GraphAddDependencies, AddEdges)
DEVSAN_FORM(GraphAddDependencies, _v2, AddEdgesWithData)
DEVSAN_CALL(GraphRemoveDependencies, RemoveEdges)
DEVSAN_FORM(GraphRemoveDependencies, _v2, RemoveEdgesWithData)
DEVSAN_CALL(GraphGetEdges, GetEdges)
DEVSAN_FORM(GraphGetEdges, _v2, GetEdgesWithData)
DEVSAN_CALL(GraphNodeGetDependencies, GetDependencies)
DEVSAN_FORM(GraphNodeGetDependencies, _v2, GetDependenciesWithData)
DEVSAN_CALL(GraphNodeGetDependentNodes, GetDependents)
DEVSAN_FORM(GraphNodeGetDependentNodes, _v2, GetDependentsWithData)
DEVSAN_CALL(GraphConditionalHandleCreate, CreateConditionIn)
DEVSAN_BOTH_FORMS(GraphInstantiate, InstantiateWithLog)
DEVSAN_CALL(GraphExecUpdate, UpdateIn11)
DEVSAN_FORM(GraphExecUpdate, _v2, Update)
// clang-format on

}  // namespace devsan::api::driver
