// Memory that graphs own, that pools lend to peers, that the program maps, and that processes
// share.
#ifndef __HIP__
#include <cuda.h>
#endif
#include <sys/wait.h>
#include <unistd.h>

#include "tests/harness/case.h"

constexpr int kCount = 32;
constexpr size_t kSize = kCount * sizeof(int);

__global__ void Number(int* out) { out[threadIdx.x] = threadIdx.x; }

__global__ void AddOne(int* out, const int* in) {
  out[threadIdx.x] = in[threadIdx.x] + 1;  // BUG
}

int Next(int i) { return i + 1; }

template <typename Work>
cudaGraphExec_t Capture(cudaStream_t stream, Work work, unsigned flags = 0) {
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  work();
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&instance, graph, flags);
  cudaGraphDestroy(graph);
  return instance;
}

// expect: use-after-free count=64
TWINS(graph_frees_too_early) {
  Array<int> out(kCount);
  cudaStream_t stream = cudaStreamPerThread;
  cudaGraphExec_t graph = Capture(stream, [&] {
    int* scratch = nullptr;
    cudaMallocAsync(&scratch, kSize, stream);
    Number<<<1, kCount, 0, stream>>>(scratch);
    if (!kFixed) cudaFreeAsync(scratch, stream);
    AddOne<<<1, kCount, 0, stream>>>(out, scratch);
    if (kFixed) cudaFreeAsync(scratch, stream);
  });
  cudaGraphLaunch(graph, stream);
  cudaGraphLaunch(graph, stream);
  size_t used = 1;
  size_t most = 0;
  cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemCurrent, &used);
  cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &most);
  return out.Holds(Next) && used == 0 && most == kSize;
}

__global__ void Triple(int* out, const int* in) {
  out[threadIdx.x] = 3 * in[threadIdx.x];  // BUG
}

// expect: uninitialized-read
TWINS(each_launch_allocates_afresh) {
  Array<int> out(kCount);
  cudaStream_t stream = cudaStreamPerThread;
  int* memory = nullptr;
  cudaGraphExec_t graph = Capture(
      stream, [&] { cudaMallocAsync(&memory, kSize, stream); },
      cudaGraphInstantiateFlagAutoFreeOnLaunch);
  cudaGraphLaunch(graph, stream);
  Number<<<1, kCount, 0, stream>>>(memory);
  if (!kFixed) cudaGraphLaunch(graph, stream);
  cudaGraphExecDestroy(graph);
  Triple<<<1, kCount, 0, stream>>>(out, memory);
  cudaFreeAsync(memory, stream);
  return out.At(2) == 6;
}

// expect: api-error
TWINS(graph_launched_before_its_memory_is_freed) {
  cudaStream_t stream = cudaStreamPerThread;
  int* memory = nullptr;
  cudaGraphExec_t graph = Capture(stream, [&] { cudaMallocAsync(&memory, kSize, stream); });
  cudaGraphLaunch(graph, stream);
  if (kFixed) cudaFreeAsync(memory, stream);
  return cudaGraphLaunch(graph, stream) == cudaSuccess;  // BUG
}

__global__ void NumberOnPeer(int* out) {
  out[threadIdx.x] = threadIdx.x;  // BUG
}

// Peer access does not cover pools.
// options: --virtual-devices 2
// expect: invalid-address
TWINS(pool_of_another_device) {
  int* memory = nullptr;
  cudaMemPool_t pool;
  cudaMallocAsync(&memory, kSize, cudaStreamPerThread);
  cudaDeviceSynchronize();
  cudaDeviceGetDefaultMemPool(&pool, 0);
  const cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 1},
                                    cudaMemAccessFlagsProtReadWrite};
  if (kFixed) cudaMemPoolSetAccess(pool, &access, 1);
  cudaSetDevice(1);
  cudaDeviceEnablePeerAccess(0, 0);
  NumberOnPeer<<<1, kCount>>>(memory);
  size_t used = 0;
  cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used);
  return used == kSize;
}

constexpr size_t kGranule = 2 << 20;

CUmemAllocationProp PropertiesOfDeviceMemory() {
  CUmemAllocationProp properties = {};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  return properties;
}

// Gives a place where half of kCount numbers lie in the first granule, and half in the second.
int* MapGranules(CUdeviceptr& base, int count) {
  const CUmemAllocationProp properties = PropertiesOfDeviceMemory();
  const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  cuMemAddressReserve(&base, 4 * kGranule, 0, 0, 0);
  for (int i = 0; i < count; ++i) {
    CUmemGenericAllocationHandle physical;
    cuMemCreate(&physical, kGranule, &properties, 0);
    cuMemMap(base + i * kGranule, kGranule, 0, physical, 0);
    cuMemRelease(physical);
    cuMemSetAccess(base + i * kGranule, kGranule, &access, 1);
  }
  return reinterpret_cast<int*>(base + kGranule - kSize / 2);
}

__global__ void NumberAcross(int* out) {
  out[threadIdx.x] = threadIdx.x;  // BUG
}

// expect: out-of-bounds count=16
TWINS(reserved_but_not_mapped) {
  Array<int> out(kCount);
  CUdeviceptr base = 0;
  int* seam = MapGranules(base, kFixed ? 2 : 1);
  NumberAcross<<<1, kCount>>>(seam);
  if (kFixed) AddOne<<<1, kCount>>>(out, seam);
  return kFixed && out.Holds(Next) && cuMemUnmap(base, 2 * kGranule) == CUDA_SUCCESS &&
         cuMemAddressFree(base, 4 * kGranule) == CUDA_SUCCESS;
}

__global__ void NumberAgain(int* out) {
  out[threadIdx.x] = threadIdx.x;  // BUG
}

// expect: invalid-address cause=read-only-memory count=16
TWINS(store_to_a_read_only_mapping) {
  Array<int> out(kCount);
  CUdeviceptr base = 0;
  int* seam = MapGranules(base, 2);
  Number<<<1, kCount>>>(seam);
  const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READ};
  cuMemSetAccess(base + kGranule, kGranule, &access, 1);
  NumberAgain<<<1, kFixed ? kCount / 2 : kCount>>>(seam);
  AddOne<<<1, kCount>>>(out, seam);
  return out.Holds(Next);
}

__global__ void ReadOne(int* out, const int* in) {
  *out = *in;  // BUG
}

// expect: use-after-free
TWINS(read_after_unmap) {
  Array<int> out(1);
  CUdeviceptr base = 0;
  int* seam = MapGranules(base, 2);
  Number<<<1, kCount>>>(seam);
  cuMemUnmap(base + (kFixed ? kGranule : 0), kGranule);
  ReadOne<<<1, 1>>>(out, seam + 3);
  return out.At(0) == 3;
}

__global__ void DoubleOne(int* out, const int* in) {
  *out = 2 * *in;  // BUG
}

// A write through one mapping counts in the other.
// expect: uninitialized-read
TWINS(bytes_that_no_mapping_wrote) {
  cudaFree(nullptr);  // It initializes the driver too.
  const CUmemAllocationProp properties = PropertiesOfDeviceMemory();
  const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle physical;
  cuMemCreate(&physical, kGranule, &properties, 0);
  CUdeviceptr views[2] = {};
  for (CUdeviceptr& view : views) {
    cuMemAddressReserve(&view, kGranule, 0, 0, 0);
    cuMemMap(view, kGranule, 0, physical, 0);
    cuMemSetAccess(view, kGranule, &access, 1);
  }
  Array<int> out(1);
  Number<<<1, kCount>>>(reinterpret_cast<int*>(views[0]));
  DoubleOne<<<1, 1>>>(out, reinterpret_cast<int*>(views[1]) + (kFixed ? 3 : kCount));
  return out.At(0) == 6;
}

// A child that opens an allocation of its parent's, works on it, and keeps it until it is told.
class Importer {
 public:
  explicit Importer(void (*work)(int*)) {
    if (pipe(down_) != 0 || pipe(up_) != 0) return;
    child_ = fork();
    if (child_ != 0) return;
    void* memory = nullptr;
    if (read(down_[0], &handle_, sizeof handle_) != sizeof handle_) exit(1);
    cudaIpcOpenMemHandle(&memory, handle_, cudaIpcMemLazyEnablePeerAccess);
    work(static_cast<int*>(memory));
    cudaDeviceSynchronize();
    const bool told = write(up_[1], &handle_, 1) == 1 && read(down_[0], &handle_, 1) == 1;
    exit(told && cudaIpcCloseMemHandle(memory) == cudaSuccess ? 0 : 1);
  }

  bool WorkOn(int* memory) {
    cudaIpcGetMemHandle(&handle_, memory);
    return write(down_[1], &handle_, sizeof handle_) > 0 && read(up_[0], &handle_, 1) == 1;
  }
  bool Close() {
    int status = 1;
    return write(down_[1], &handle_, 1) == 1 && waitpid(child_, &status, 0) > 0 && status == 0;
  }

 private:
  cudaIpcMemHandle_t handle_;
  int down_[2];
  int up_[2];
  pid_t child_ = 0;
};

void NumberAll(int* numbers) { Number<<<1, kCount>>>(numbers); }

__global__ void SquareOne(int* out, const int* in) {
  *out = *in * *in;  // BUG
}

// expect: uninitialized-read
TWINS(bytes_that_no_process_wrote) {
  Importer importer(NumberAll);
  Array<int> numbers(2 * kCount), out(1);
  importer.WorkOn(numbers);
  SquareOne<<<1, 1>>>(out, numbers + (kFixed ? 3 : kCount));
  return importer.Close() && out.At(0) == 9;
}

// expect: api-error cause=undefined-call
TWINS(free_of_memory_that_another_process_has_open) {
  Importer importer(NumberAll);
  int* numbers = nullptr;
  cudaMalloc(&numbers, kSize);
  cudaMemset(numbers, 0, kSize);
  importer.WorkOn(numbers);
  if (kFixed) importer.Close();
  cudaFree(numbers);  // BUG
  return kFixed || importer.Close();
}

__global__ void AddOneInPlace(int* numbers) {
  ++numbers[threadIdx.x];  // BUG
}

// The processes share an allocation and an event, and tell each other when they have recorded it.
// expect some: out-of-bounds
TWINS(another_process_overruns) {
  struct {
    cudaIpcMemHandle_t memory;
    cudaIpcEventHandle_t event;
  } handles;
  int down[2];
  int up[2];
  char signal = 0;
  cudaEvent_t event;
  if (pipe(down) != 0 || pipe(up) != 0) return false;
  const pid_t child = fork();
  if (child == 0) {
    void* memory = nullptr;
    if (read(down[0], &handles, sizeof handles) != sizeof handles) exit(1);
    cudaIpcOpenMemHandle(&memory, handles.memory, cudaIpcMemLazyEnablePeerAccess);
    cudaIpcOpenEventHandle(&event, handles.event);
    cudaStreamWaitEvent(cudaStreamPerThread, event);
    AddOneInPlace<<<1, kFixed ? kCount : kCount + 1, 0, cudaStreamPerThread>>>(
        static_cast<int*>(memory));
    cudaEventRecord(event, cudaStreamPerThread);
    exit(write(up[1], &signal, 1) == 1 && cudaIpcCloseMemHandle(memory) == cudaSuccess ? 0 : 1);
  }
  Array<int> numbers(kCount);
  cudaStream_t first;
  cudaStream_t second;
  int result[kCount];
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventInterprocess);
  cudaIpcGetMemHandle(&handles.memory, numbers);
  cudaIpcGetEventHandle(&handles.event, event);
  Number<<<1, kCount, 0, first>>>(numbers);
  cudaEventRecord(event, first);
  if (write(down[1], &handles, sizeof handles) < 0 || read(up[0], &signal, 1) != 1) return false;
  cudaStreamWaitEvent(second, event);
  cudaMemcpyAsync(result, numbers, kSize, cudaMemcpyDeviceToHost, second);
  int status = 1;
  return waitpid(child, &status, 0) == child && status == 0 && result[kCount - 1] == kCount;
}

// expect: api-error warning
CASE(damaged_handle_is_refused) {
  void* memory = nullptr;
  constexpr unsigned kFlags = cudaIpcMemLazyEnablePeerAccess;
  const cudaError_t error = cudaIpcOpenMemHandle(&memory, {}, kFlags);  // BUG
  return error == cudaErrorInvalidValue && cudaGetLastError() == error;
}
