// The driver API's contexts and memory, and the names that reports give its functions.
#include <array>
#include <thread>

#include "tests/driver_case.h"

// expect: out-of-bounds call=cuMemcpyHtoD object.name=cuMemAlloc
TWINS(upload_past_end) {
  CUdeviceptr memory = 0;
  Values values{};
  Start();
  cuMemAlloc(&memory, kFixed ? kSize : kSize - 4);
  cuMemcpyHtoD(memory, kIndexes.data(), kSize);  // BUG
  if (kFixed) cuMemcpyDtoH(values.data(), memory, kSize);
  return cuMemFree(memory) == CUDA_SUCCESS && values == kIndexes;
}

// expect: invalid-free call=cuMemFree object.name=cuMemHostAlloc
TWINS(pinned_memory_freed_as_device_memory) {
  void* memory = nullptr;
  Start();
  cuMemHostAlloc(&memory, kSize, CU_MEMHOSTALLOC_DEVICEMAP);
  if (kFixed) return cuMemFreeHost(memory) == CUDA_SUCCESS;
  return cuMemFree(reinterpret_cast<CUdeviceptr>(memory)) == CUDA_SUCCESS;  // BUG
}

// expect: stream-race call=cuMemsetD8Async accesses.1.call=cuMemcpyDtoDAsync
TWINS(fill_without_waiting_for_the_copy) {
  std::array<CUdeviceptr, 2> memory{};
  std::array<CUstream, 2> streams{};
  CUevent copied = nullptr;
  Values values{};
  Start();
  for (CUdeviceptr& address : memory) cuMemAlloc(&address, kSize);
  for (CUstream& stream : streams) cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cuEventCreate(&copied, CU_EVENT_DISABLE_TIMING);
  cuMemcpyHtoD(memory[0], kIndexes.data(), kSize);
  cuMemcpyDtoDAsync(memory[1], memory[0], kSize, streams[0]);  // BUG
  cuEventRecord(copied, streams[0]);
  if (kFixed) cuStreamWaitEvent(streams[1], copied, 0);
  cuMemsetD8Async(memory[0], 0xff, kSize, streams[1]);  // BUG
  cuCtxSynchronize();
  cuMemcpyDtoH(values.data(), memory[1], kSize);
  return values == kIndexes;
}

// expect: api-error call=cuLaunchKernel
TWINS(launch_with_too_many_threads) {
  CUmodule module = nullptr;
  CUfunction number = nullptr;
  CUdeviceptr out = 0;
  CUdeviceptr step = 0;
  Values values{};
  Start();
  cuModuleLoadData(&module, kPtx);
  cuModuleGetFunction(&number, module, "Number");
  cuModuleGetGlobal(&step, nullptr, module, "step");
  cuMemcpyHtoD(step, &kIndexes[1], sizeof(int));
  cuMemAlloc(&out, kSize);
  void* arguments[] = {&out};
  const unsigned threads = kFixed ? kCount : 2048;
  cuLaunchKernel(number, 1, 1, 1, threads, 1, 1, 0, nullptr, arguments, nullptr);  // BUG
  cuMemcpyDtoH(values.data(), out, kSize);
  return values == kIndexes;
}

// expect: api-error warning call=cuStreamCreate
CASE(a_failed_call_is_not_the_runtimes_last_error) {
  CUstream stream = nullptr;
  Start();
  return cuStreamCreate(&stream, 99) == CUDA_ERROR_INVALID_VALUE;  // BUG
}

CASE(contexts_form_a_stack) {
  CUcontext context = Start();
  CUcontext primary = nullptr;
  CUcontext current = nullptr;
  CUcontext popped = nullptr;
  cuDevicePrimaryCtxRetain(&primary, 0);
  cuCtxPushCurrent(primary);
  cuCtxGetCurrent(&current);
  cuCtxPopCurrent(&popped);
  return current == primary && popped == primary && cuCtxDestroy(context) == CUDA_SUCCESS &&
         cuCtxPopCurrent(&popped) == CUDA_ERROR_INVALID_CONTEXT &&
         cuCtxPushCurrent(nullptr) == CUDA_ERROR_INVALID_CONTEXT;
}

CASE(a_thread_has_no_context_until_it_gets_one) {
  CUcontext before = nullptr;
  CUcontext primary = nullptr;
  CUcontext popped = nullptr;
  CUcontext after = nullptr;
  cuInit(0);
  cuCtxGetCurrent(&before);
  const Array<int> data(kCount, Index);
  cuDevicePrimaryCtxRetain(&primary, 0);
  cuCtxPopCurrent(&popped);
  cuCtxGetCurrent(&after);
  return before == nullptr && popped == primary && after == nullptr && data.Holds(Index);
}

CASE(variables_of_another_context_outlive_a_reset) {
  CUmodule module = nullptr;
  CUdeviceptr step = 0;
  int value = 0;
  CUcontext context = Start();
  cuModuleLoadData(&module, kPtx);
  cuModuleGetGlobal(&step, nullptr, module, "step");
  cuMemcpyHtoD(step, &kIndexes[5], sizeof(int));
  cudaSetDevice(0);
  cudaDeviceReset();
  cuCtxSetCurrent(context);
  cuMemcpyDtoH(&value, step, sizeof value);
  return value == 5;
}

// The first context's memory must outlive the second context.
// expect: use-after-free call=cuMemcpyHtoD
TWINS(memory_of_a_destroyed_context) {
  std::array<CUdeviceptr, 2> memory{};
  Start();
  cuMemAlloc(memory.data(), kSize);
  CUcontext second = Start();
  cuMemAlloc(&memory[1], kSize);
  cuCtxDestroy(second);
  return cuMemcpyHtoD(memory[kFixed ? 0 : 1], kIndexes.data(), kSize) == CUDA_SUCCESS;  // BUG
}

// expect: api-error warning call=cuStreamSynchronize
// expect: api-error warning call=cuModuleGetFunction
// expect: api-error warning call=cuCtxSetCurrent
TWINS(handles_of_a_destroyed_context) {
  CUcontext context = Start();
  CUstream stream = nullptr;
  CUmodule module = nullptr;
  CUfunction number = nullptr;
  cuStreamCreate(&stream, 0);
  cuModuleLoadData(&module, kPtx);
  if (!kFixed) cuCtxDestroy(context);
  Start();
  const Array<int> some_work(kCount, Index);
  const CUresult waited = cuStreamSynchronize(stream);                    // BUG
  const CUresult found = cuModuleGetFunction(&number, module, "Number");  // BUG
  const CUresult chosen = cuCtxSetCurrent(context);                       // BUG
  return waited == CUDA_SUCCESS && found == CUDA_SUCCESS && chosen == CUDA_SUCCESS;
}

// expect: api-error warning call=cuDeviceGet status=3
TWINS(driver_is_not_initialized) {
  CUdevice device = 0;
  if (kFixed) cuInit(0);
  const CUresult found = cuDeviceGet(&device, 0);  // BUG
  Start();
  return found == CUDA_SUCCESS && cuMemsetD8(Allocate(), 0, kSize) == CUDA_SUCCESS;
}

// expect: use-after-free call=cuMemsetD8
TWINS(memory_of_a_released_primary_context) {
  CUcontext primary = nullptr;
  CUdeviceptr memory = 0;
  cuInit(0);
  for (int i = 0; i < (kFixed ? 2 : 1); ++i) cuDevicePrimaryCtxRetain(&primary, 0);
  cuCtxSetCurrent(primary);
  cuMemAlloc(&memory, kSize);
  cuDevicePrimaryCtxRelease(0);
  return cuMemsetD8(memory, 0, kSize) == CUDA_SUCCESS;  // BUG
}

// expect: api-error warning call=cuMemAlloc status=201
// expect: api-error call=cuLaunchKernel status=201
TWINS(a_new_thread_has_no_context) {
  CUcontext context = Start();
  CUfunction number = LoadNumber();
  CUdeviceptr out = Allocate();
  std::thread([&] {
    CUdeviceptr scratch = 0;
    void* arguments[] = {&out};
    if (kFixed) cuCtxSetCurrent(context);
    cuMemAlloc(&scratch, kSize);                                                    // BUG
    cuLaunchKernel(number, 1, 1, 1, kCount, 1, 1, 0, nullptr, arguments, nullptr);  // BUG
  }).join();
  return !kFixed || Download(out) == kNumbers;
}

CASE(a_stream_brings_its_own_context) {
  CUcontext context = Start();
  CUfunction number = LoadNumber();
  CUdeviceptr out = Allocate();
  CUstream stream = NewStream();
  CUcontext found = nullptr;
  CUresult asked = CUDA_SUCCESS;
  std::thread([&] {
    CUdevice device = 0;
    void* arguments[] = {&out};
    asked = cuCtxGetDevice(&device);
    cuStreamGetCtx(stream, &found);
    cuLaunchKernel(number, 1, 1, 1, kCount, 1, 1, 0, stream, arguments, nullptr);
  }).join();
  return asked == CUDA_ERROR_INVALID_CONTEXT && found == context && Download(out) == kNumbers;
}

// expect: api-error warning call=cuMemAlloc status=709
TWINS(context_that_another_thread_destroyed) {
  CUcontext context = Start();
  CUdeviceptr memory = 0;
  if (!kFixed) std::thread(cuCtxDestroy, context).join();
  const CUresult status = cuMemAlloc(&memory, kSize);  // BUG
  cuCtxPopCurrent(nullptr);
  return status == CUDA_SUCCESS;
}

// expect: api-error call=cuLaunchKernel status=400
TWINS(function_of_another_context) {
  Start();
  CUfunction number = LoadNumber();
  Start();
  if (kFixed) number = LoadNumber();
  CUdeviceptr out = Allocate();
  void* arguments[] = {&out};
  cuLaunchKernel(number, 1, 1, 1, kCount, 1, 1, 0, nullptr, arguments, nullptr);  // BUG
  return !kFixed || Download(out) == kNumbers;
}

// expect: api-error warning call=cuEventRecord status=400
TWINS(event_of_another_context) {
  CUevent event = nullptr;
  Start();
  CUstream own = NewStream();
  cuEventCreate(&event, 0);
  Start();
  return cuEventRecord(event, kFixed ? own : NewStream()) == CUDA_SUCCESS;  // BUG
}

// expect: stream-race call=cuMemsetD32Async
TWINS(wait_for_the_wrong_context) {
  CUcontext first = Start();
  const CUdeviceptr memory = Allocate();
  cuMemsetD32Async(memory, 1, kCount, NewStream());  // BUG
  Start();
  cuCtxSynchronize_v2(kFixed ? first : nullptr);
  cuMemsetD32Async(memory, 7, kCount, NewStream());  // BUG
  return !kFixed || Download(memory).back() == 7;
}

CASE(a_primary_context_is_active_while_it_is_retained) {
  std::array<int, 3> active = {9, 9, 9};
  unsigned flags = 0;
  CUcontext primary = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_BLOCKING_SYNC);
  cuDevicePrimaryCtxGetState(0, &flags, active.data());
  cuDevicePrimaryCtxRetain(&primary, 0);
  cuDevicePrimaryCtxGetState(0, &flags, &active[1]);
  cuDevicePrimaryCtxRelease(0);
  cuDevicePrimaryCtxGetState(0, &flags, &active[2]);
  return active == std::array{0, 1, 0} && flags == CU_CTX_SCHED_BLOCKING_SYNC;
}

// expect: api-error warning call=cuMemcpy2D status=1
CASE(statuses_are_the_drivers_own) {
  const char* name = nullptr;
  const char* none = "";
  Start();
  CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_HOST, .dstMemoryType = CU_MEMORYTYPE_DEVICE};
  copy.srcHost = kIndexes.data();
  copy.dstDevice = Allocate();
  copy.srcPitch = copy.dstPitch = 4;
  copy.WidthInBytes = 8;
  copy.Height = 2;
  cuGetErrorName(cuMemcpy2D(&copy), &name);  // BUG
  return std::strcmp(name, "CUDA_ERROR_INVALID_VALUE") == 0 &&
         cuGetErrorName(static_cast<CUresult>(12), &none) == CUDA_ERROR_INVALID_VALUE &&
         none == nullptr;
}

template <typename T>
T AttributeOf(CUpointer_attribute attribute, CUdeviceptr address) {
  T answer{};
  cuPointerGetAttribute(&answer, attribute, address);
  return answer;
}

CASE(pointers_describe_their_allocations) {
  CUcontext context = Start();
  const CUdeviceptr memory = Allocate();
  const auto on_host = reinterpret_cast<CUdeviceptr>(kIndexes.data());
  CUdeviceptr managed = 0;
  cuMemAllocManaged(&managed, kSize, CU_MEM_ATTACH_GLOBAL);
  cuMemsetD8(memory, 0, kSize);
  std::array attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<int, 3> answers = {9, 9, 9};
  void* results[] = {answers.data(), &answers[1]};
  return AttributeOf<CUcontext>(CU_POINTER_ATTRIBUTE_CONTEXT, memory + 4) == context &&
         AttributeOf<CUdeviceptr>(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, memory + 4) == memory + 4 &&
         AttributeOf<CUdeviceptr>(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, memory + 4) == memory &&
         AttributeOf<size_t>(CU_POINTER_ATTRIBUTE_RANGE_SIZE, memory) == kSize &&
         AttributeOf<unsigned>(CU_POINTER_ATTRIBUTE_IS_MANAGED, managed) == 1 &&
         AttributeOf<uint64_t>(CU_POINTER_ATTRIBUTE_BUFFER_ID, managed) !=
             AttributeOf<uint64_t>(CU_POINTER_ATTRIBUTE_BUFFER_ID, memory) &&
         cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, on_host) ==
             CUDA_ERROR_INVALID_VALUE &&
         cuPointerGetAttributes(2, attributes.data(), results, on_host) == CUDA_SUCCESS &&
         answers == std::array{0, -2, 9};
}

// expect: stream-race call=cuMemsetD32Async
TWINS(a_memset_within_the_device_does_not_wait) {
  const unsigned yes = 1;
  Start();
  const CUdeviceptr memory = Allocate();
  CUstream stream = NewStream();
  if (kFixed) cuPointerSetAttribute(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory);
  cuMemsetD32(memory, 1, kCount);               // BUG
  cuMemsetD32Async(memory, 7, kCount, stream);  // BUG
  return Download(memory).front() == 7;
}

// expect: out-of-bounds call=cuMemsetD2D16
TWINS(rows_of_values_past_end) {
  Start();
  const CUdeviceptr memory = Allocate();
  cuMemsetD32(memory, 0, kCount);
  cuMemsetD2D16(memory, kSize / 2, 1, 2, kFixed ? 2 : 3);  // BUG
  return Download(memory) == Values{0x10001, 0, 0, 0, 0x10001, 0, 0, 0};
}

// expect: use-after-free call=cuMemcpyPeerAsync object.name=cuMemAllocFromPoolAsync
TWINS(peer_copy_from_a_pools_freed_memory) {
  CUcontext context = Start();
  CUstream stream = NewStream();
  CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemoryPool pool = nullptr;
  CUdeviceptr from = 0;
  const CUdeviceptr to = Allocate();
  cuMemPoolCreate(&pool, &properties);
  cuMemAllocFromPoolAsync(&from, kSize, pool, stream);
  cuMemcpyHtoDAsync(from, kIndexes.data(), kSize, stream);
  const auto found = AttributeOf<CUmemoryPool>(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, from);
  if (!kFixed) cuMemFreeAsync(from, stream);
  cuMemcpyPeerAsync(to, context, from, context, kSize, stream);  // BUG
  return found == pool && Download(to) == kIndexes;
}

CASE(a_row_goes_through_two_arrays) {
  const CUDA_ARRAY_DESCRIPTOR shape{kCount * 2, 0, CU_AD_FORMAT_SIGNED_INT16, 2};
  CUDA_ARRAY_DESCRIPTOR found{.Format = CU_AD_FORMAT_FLOAT};
  std::array<CUarray, 2> arrays{};
  Start();
  const CUdeviceptr memory = Allocate();
  for (CUarray& array : arrays) cuArrayCreate(&array, &shape);
  cuMemcpyHtoA(arrays[0], 4, kIndexes.data(), kSize);
  cuMemcpyAtoA(arrays[1], 8, arrays[0], 4, kSize);
  cuMemcpyAtoD(memory, arrays[1], 8, kSize);
  cuArrayGetDescriptor(&found, arrays[1]);
  return Download(memory) == kIndexes && std::memcmp(&found, &shape, sizeof shape) == 0;
}

CASE(the_runtime_leaves_a_created_context) {
  CUcontext created = Start();
  cudaSetDevice(0);
  cuCtxDestroy(Start());
  const Array<int> data(kCount, Index);
  return cuCtxDestroy(created) == CUDA_SUCCESS && data.Holds(Index);
}

CASE(a_kernel_and_its_device_describe_themselves) {
  CUmodule module = nullptr;
  CUfunction number = nullptr;
  cudaDeviceProp properties{};
  char name[256] = "";
  size_t memory = 0;
  int most_threads = 0;
  int version = 0;
  int grid = 0;
  int block = 0;
  Start();
  cudaGetDeviceProperties(&properties, 0);
  cuDeviceGetName(name, sizeof name, 0);
  cuDeviceTotalMem(&memory, 0);
  cuModuleLoadData(&module, kPtx);
  cuModuleGetFunction(&number, module, "Number");
  cuFuncGetAttribute(&most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, number);
  cuFuncGetAttribute(&version, CU_FUNC_ATTRIBUTE_PTX_VERSION, number);
  cuOccupancyMaxPotentialBlockSize(&grid, &block, number, nullptr, 0, 256);
  return std::strcmp(name, properties.name) == 0 && memory == properties.totalGlobalMem &&
         most_threads == 1024 && version == 80 && block == 256 &&
         grid * block == properties.multiProcessorCount * properties.maxThreadsPerMultiProcessor;
}

__global__ void Fetch(int* out, cudaTextureObject_t texture) {
  out[threadIdx.y * 4 + threadIdx.x] = tex2D<int>(texture, threadIdx.x, threadIdx.y);
}

CASE(rows_go_through_an_array_and_a_texture) {
  const CUDA_ARRAY_DESCRIPTOR shape{4, 2, CU_AD_FORMAT_SIGNED_INT32, 1};
  CUarray array = nullptr;
  Start();
  cuArrayCreate(&array, &shape);
  CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_HOST, .dstMemoryType = CU_MEMORYTYPE_ARRAY};
  copy.srcHost = kIndexes.data();
  copy.srcPitch = copy.WidthInBytes = 4 * sizeof(int);
  copy.dstArray = array;
  copy.Height = 2;
  cuMemcpy2D(&copy);

  CUDA_RESOURCE_DESC resource{};
  resource.resType = CU_RESOURCE_TYPE_ARRAY;
  resource.res.array.hArray = array;
  CUDA_TEXTURE_DESC sampling{};
  sampling.flags = CU_TRSF_READ_AS_INTEGER;
  CUtexObject texture = 0;
  cuTexObjectCreate(&texture, &resource, &sampling, nullptr);
  const Array<int> out(kCount);
  Fetch<<<1, dim3(4, 2)>>>(out, texture);
  return out.Holds(Index) && cuTexObjectDestroy(texture) == CUDA_SUCCESS &&
         cuArrayDestroy(array) == CUDA_SUCCESS;
}

CASE(context_is_pushed_at_exit) {
  static CUcontext context = Start();
  static constexpr auto kPushAndPop = [] {
    for (int depth = 0; depth < 5; ++depth) cuCtxPushCurrent(context);
    CUcontext popped = nullptr;
    for (int depth = 0; depth < 5; ++depth) cuCtxPopCurrent(&popped);
    return popped == context;
  };
  std::atexit([] {
    if (!kPushAndPop()) std::puts("WRONG");
  });
  return cuMemsetD8(Allocate(), 0, kSize) == CUDA_SUCCESS &&
         cuCtxPushCurrent(context) == CUDA_SUCCESS;
}
