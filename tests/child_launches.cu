// Dynamic parallelism, and graphs whose kernels decide what runs next.
#include "tests/harness/case.h"

// NOLINTBEGIN(modernize-use-nullptr): clang gives each launch in a kernel two null arguments

__global__ void Number(int* out) {
  out[threadIdx.x] = threadIdx.x;  // BUG
}

__global__ void LaunchNumber(int* out, int threads) { Number<<<1, threads>>>(out); }

// expect: out-of-bounds kernel.name=Number
TWINS(child_overruns) {
  Array<int> out(32);
  LaunchNumber<<<1, 1>>>(out, kFixed ? 32 : 33);
  return out.Holds(Index);
}

__global__ void LaunchTooWide(int* out, int threads, int* status) {
  Number<<<1, threads>>>(out);  // BUG
  *status = cudaPeekAtLastError();
  printf("%s\n", cudaGetErrorName(cudaGetLastError()));
  printf("then %s\n", cudaGetErrorString(cudaGetLastError()));
}

// expect: api-error
// prints: then no error
TWINS(child_has_too_many_threads) {
  Array<int> out(1024);
  Array<int> status(1);
  LaunchTooWide<<<1, 1>>>(out, kFixed ? 1024 : 1025, status);
  return status.At(0) == 0 && out.Holds(Index);
}

__global__ void Append(int* number, int digit) {
  *number = *number * 10 + digit;  // BUG
}

template <bool kFixed>
__global__ void AppendOnTwoStreams(int* number) {
  cudaStream_t first;
  cudaStream_t second;
  cudaEvent_t done;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&done, cudaEventDisableTiming);
  Append<<<1, 1, 0, first>>>(number, 1);
  cudaEventRecord(done, first);
  if (kFixed) cudaStreamWaitEvent(second, done, 0);
  Append<<<1, 1, 0, second>>>(number, 2);
  cudaEventDestroy(done);
  cudaStreamDestroy(first);
  cudaStreamDestroy(second);
}

// expect some: stream-race
TWINS(children_on_two_streams) {
  Array<int> number(1, Zero);
  AppendOnTwoStreams<kFixed><<<1, 1>>>(number);
  return number.At(0) == 12;
}

__global__ void Increment(int* count) {
  ++*count;  // BUG
}

__global__ void EachIncrements(int* count) { Increment<<<1, 1>>>(count); }

// The threads of a block share a default stream, and blocks do not.
// expect some: stream-race
TWINS(children_of_two_blocks) {
  Array<int> count(1, Zero);
  EachIncrements<<<kFixed ? 1 : 2, kFixed ? 2 : 1>>>(count);
  return count.At(0) == 2;
}

__global__ void AppendInside(int* number, int digit) {
  Append<<<1, 1, 0, cudaStreamFireAndForget>>>(number, digit);
}

__global__ void AppendInOrder(int* number) {
  Append<<<1, 1, 0, cudaStreamTailLaunch>>>(number, 3);
  AppendInside<<<1, 1>>>(number, 1);
  AppendInside<<<1, 1>>>(number, 2);
}

CASE(a_launch_includes_its_descendants) {
  Array<int> number(1, Zero);
  AppendInOrder<<<1, 1>>>(number);
  Append<<<1, 1>>>(number, 4);
  return number.At(0) == 1234;
}

__global__ void CountDown(int* count, int left) {
  ++*count;
  if (left > 1) CountDown<<<1, 1, 0, cudaStreamTailLaunch>>>(count, left - 1);
}

CASE(long_chain_of_launches) {
  Array<int> count(1, Zero);
  CountDown<<<1, 1>>>(count, 1000);
  return count.At(0) == 1000;
}

__global__ void FreeLast(int* memory) { cudaFree(memory); }

__global__ void CopyThroughHeap(int* out) {
  int* scratch = nullptr;
  cudaMalloc(reinterpret_cast<void**>(&scratch), 32 * sizeof(int));
  cudaMemsetAsync(out, 1, 32 * sizeof(int), nullptr);
  Number<<<1, 32>>>(scratch);
  cudaMemcpyAsync(out, scratch, 16 * sizeof(int), cudaMemcpyDeviceToDevice, nullptr);
  FreeLast<<<1, 1>>>(scratch);
}

// options: --leak-check full
CASE(kernel_copies_and_fills) {
  Array<int> out(32);
  CopyThroughHeap<<<1, 1>>>(out);
  return out.Holds([](int i) { return i < 16 ? i : 0x01010101; });
}

// NOLINTEND(modernize-use-nullptr)

// A graph of one conditional node. `capture` gets each body's number, and a stream to put it on.
template <typename Capture>
bool RunConditional(cudaGraphConditionalNodeType type, unsigned bodies, unsigned value,
                    int launches, Capture capture) {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t instance;
  cudaStream_t stream = cudaStreamPerThread;
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
  cudaConditionalNodeParams& branch = parameters.conditional;
  cudaGraphCreate(&graph, 0);
  cudaGraphConditionalHandleCreate(&branch.handle, graph, value, cudaGraphCondAssignDefault);
  branch.type = type;
  branch.size = bodies;
  cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters);
  for (unsigned body = 0; body < bodies; ++body) {
    cudaStreamBeginCaptureToGraph(stream, branch.phGraph_out[body], nullptr, nullptr, 0,
                                  cudaStreamCaptureModeGlobal);
    capture(body, branch.handle, stream);
    cudaStreamEndCapture(stream, nullptr);
  }
  cudaGraphInstantiate(&instance, graph, 0);
  cudaGraphDestroy(graph);
  for (int i = 0; i < launches; ++i) cudaGraphLaunch(instance, stream);
  return cudaGraphExecDestroy(instance) == cudaSuccess;
}

CASE(graph_chooses_a_body) {
  Array<int> number(1, Zero);
  const auto append = [&](int body, cudaGraphConditionalHandle, cudaStream_t stream) {
    Append<<<1, 1, 0, stream>>>(number, body + 1);
  };
  RunConditional(cudaGraphCondTypeIf, 2, 5, 1, append);
  RunConditional(cudaGraphCondTypeIf, 2, 0, 1, append);
  RunConditional(cudaGraphCondTypeIf, 1, 0, 1, append);
  RunConditional(cudaGraphCondTypeSwitch, 3, 2, 1, append);
  RunConditional(cudaGraphCondTypeSwitch, 3, 3, 1, append);
  return number.At(0) == 123;
}

__global__ void WriteNext(int* out, int* next, cudaGraphConditionalHandle again) {
  out[*next] = *next;  // BUG
  cudaGraphSetConditional(again, ++*next % 4 != 0);
}

// expect: out-of-bounds count=4
TWINS(graph_loops_too_often) {
  Array<int> out(8);
  Array<int> next(1, Zero);
  RunConditional(cudaGraphCondTypeWhile, 1, 1, kFixed ? 2 : 3,
                 [&](int, cudaGraphConditionalHandle again, cudaStream_t stream) {
                   WriteNext<<<1, 1, 0, stream>>>(out, next, again);
                 });
  return out.Holds(Index);
}
