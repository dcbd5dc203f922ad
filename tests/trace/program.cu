// Does what its arguments say, in order, to give traces, timelines and pages something to show.

#include <devsan/tracepoint.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

extern "C" {
[[gnu::weak]] int roctxRangePushA(const char* message);
[[gnu::weak]] int roctxRangePop();
[[gnu::weak]] uint64_t roctxRangeStartA(const char* message);
[[gnu::weak]] void roctxRangeStop(uint64_t id);
}

namespace heat {

__global__ void diffuse(const float* in, float* out, int width) {
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int i = y * width + blockIdx.x * blockDim.x + threadIdx.x;
  const float below = in[i + width];
  out[i] = 0.5F * (in[i] + below);
}

__global__ void total(const float* in, float* sums) {
  __shared__ float part[128];
  part[threadIdx.x] = in[blockIdx.x * 128 + threadIdx.x];
  __syncthreads();
  if (threadIdx.x < 64) part[threadIdx.x] += part[threadIdx.x + 64];
  if (threadIdx.x == 0) sums[blockIdx.x] = part[0] + part[63];
  __syncthreads();
}

}  // namespace heat

__global__ void fill(float* data, float value) {
  data[blockIdx.x * blockDim.x + threadIdx.x] = value;
}
__global__ void twice(float* data) { data[threadIdx.x] *= 2; }
__global__ void column(float* data) { data[threadIdx.x * 8] = 7; }  // COLUMN
__global__ void give_up() { __trap(); }

__global__ void saxpy(const float* x, float* y, int count) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    y[i] += 3 * x[i];
}

// Correct, but only the records of its fences and flags show that.
__global__ void last_block_sums(float* parts, unsigned* done) {
  parts[blockIdx.x] = 1;
  __threadfence();
  if (atomicAdd(done, 1) != gridDim.x - 1) return;
  __threadfence();
  for (unsigned i = 1; i < gridDim.x; ++i) parts[0] += parts[i];
}

template <typename T>
struct script {};
template <typename T>
__global__ void marked_up(float* data);

class Floats {
 public:
  explicit Floats(int count) { cudaMalloc(&data_, count * sizeof(float)); }
  Floats(const Floats&) = delete;
  ~Floats() { cudaFree(data_); }
  float* operator*() const { return data_; }

 private:
  float* data_ = nullptr;
};

namespace heat {

template <int kSide>
void Step(const Floats& in, const Floats& out, int number) {
  DEVSAN_TRACEPOINT("solver", "step " + std::to_string(number));
  diffuse<<<dim3(kSide / 16, kSide / 32), dim3(16, 16)>>>(*in, *out, kSide);
}

void Solve() {
  constexpr int kCells = 128 * 64;
  nvtxRangePushA("solve");
  const Floats in(kCells);
  const Floats out(kCells);
  const Floats sums(kCells / 128);
  std::vector<float> host(kCells, 1);
  cudaMemcpy(*in, host.data(), kCells * sizeof(float), cudaMemcpyHostToDevice);
  for (int number = 1; number <= 2; ++number) Step<128>(in, out, number);
  std::thread([&] {
    pthread_setname_np(pthread_self(), "statistics");
    DEVSAN_TRACEPOINT();
    total<<<4, 128>>>(*out, *sums);
  }).join();
  cudaMemcpy(host.data(), *sums, 4 * sizeof(float), cudaMemcpyDeviceToHost);
  nvtxRangePop();
}

}  // namespace heat

namespace {

// One that the host finds, one of each check that Solve lacks, and two across streams.
void OtherBugs() {
  const Floats unwritten(32);
  twice<<<1, 32>>>(*unwritten);
  cudaFree(*unwritten + 1);
  const Floats shared(32);
  cudaStream_t first = nullptr;
  cudaStream_t second = nullptr;
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  fill<<<1, 32, 0, first>>>(*shared, 1);
  column<<<1, 4, 0, second>>>(*shared);
  cudaDeviceSynchronize();
  fill<<<1, 32, 0, first>>>(*shared, 1);
  cudaMemsetAsync(*shared, 0, sizeof(float), second);
}

void Markers() {
  nvtxNameOsThreadW(static_cast<uint32_t>(pthread_self()), L"trainer é€😀");
  nvtxDomainHandle_t domain = nvtxDomainCreateA("io");
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, "load");
  attributes.payloadType = NVTX_PAYLOAD_TYPE_INT32;
  attributes.payload.iValue = -7;

  const nvtxRangeId_t epoch = nvtxRangeStartA("epoch");
  const int outer = nvtxRangePushA("closed early");
  nvtxDomainRangePushEx(domain, &attributes);
  const int popped = nvtxRangePop();
  std::printf("depths %d %d %d\n", outer, popped, nvtxRangePop());
  roctxRangeStop(roctxRangeStartA("over"));
  roctxRangePushA("amd");
  nvtxMarkA("here");
  cudaSetDevice(98);
  roctxRangePop();
  nvtxDomainRangePop(domain);
  std::thread([&] { nvtxRangeEnd(epoch); }).join();
  nvtxRangePushA("never closed");
  cudaSetDevice(99);
}

// Each rule of advice has something to say, unless `is_tidy`.
void Habits(bool is_tidy) {
  constexpr int kCount = 4800;
  float* data = nullptr;
  cudaMalloc(&data, kCount * sizeof(float));
  const Floats spare(is_tidy ? 0 : 1 << 20);
  std::vector<float> host(kCount);
  const int piece = is_tidy ? kCount : kCount / 40;
  for (int i = 0; i < kCount; i += piece)
    cudaMemcpy(data + i, &host[i], piece * sizeof(float), cudaMemcpyHostToDevice);
  const int threads = is_tidy ? 96 : 100;
  fill<<<kCount / threads, threads>>>(data, 1);
  if (!is_tidy) cudaDeviceSynchronize();
  cudaMemcpy(host.data(), data, kCount * sizeof(float), cudaMemcpyDeviceToHost);
  if (is_tidy) fill<<<1, 1>>>(data, 2);
  cudaDeviceSynchronize();
  cudaSetDevice(is_tidy ? 0 : 99);
  if (is_tidy) cudaFree(data);
}

void Markup() {
  const char* text = "</script><img src=x onerror=alert(1)>\"\\\n\xff<!--";
  pthread_setname_np(pthread_self(), "<b>&amp;</b>");
  DEVSAN_TRACEPOINT(text, text);
  nvtxRangePushA(text);
  const Floats data(1);
  marked_up<script<int>><<<2, 3>>>(*data);
  nvtxRangePop();
}

void Handshake() {
  const Floats parts(9);
  cudaMemset(*parts + 8, 0, sizeof(unsigned));
  last_block_sums<<<8, 1>>>(*parts, reinterpret_cast<unsigned*>(*parts + 8));
}

void Column() {
  const Floats data(256);
  column<<<1, 32>>>(*data);
}

// Three accesses for each element, in loops of `steps`.
void Saxpy(int launches, int steps) {
  constexpr int kCount = 1 << 17;
  std::vector<float> host(kCount);
  for (float& value : host) value = static_cast<float>(std::rand());
  const Floats x(kCount);
  const Floats y(kCount);
  for (float* data : {*x, *y})
    cudaMemcpy(data, host.data(), kCount * sizeof(float), cudaMemcpyHostToDevice);
  for (int i = 0; i < launches; ++i) saxpy<<<kCount / 256 / steps, 256>>>(*x, *y, kCount);
}

}  // namespace

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const auto is = [&](const char* step) { return std::strcmp(argv[i], step) == 0; };
    const auto number = [&] { return static_cast<int>(std::strtol(argv[++i], nullptr, 10)); };
    if (is("solve")) heat::Solve();
    if (is("bugs")) OtherBugs();
    if (is("markers")) Markers();
    if (is("sloppy") || is("tidy")) Habits(is("tidy"));
    if (is("markup")) Markup();
    if (is("handshake")) Handshake();
    if (is("column")) Column();
    if (is("trap")) give_up<<<1, 1>>>();
    if (is("saxpy")) {
      const int launches = number();
      Saxpy(launches, number());
    }
    if (is("fork") && fork() != 0) return wait(nullptr) > 0 ? 0 : 1;
    if (is("exec")) execv(argv[0], argv + i);
    if (is("close")) {
      for (int descriptor = 3; descriptor < 64; ++descriptor) close(descriptor);
    }
    if (is("abort")) std::abort();
    if (is("pause")) pause();
  }
  std::puts("done");
  return 0;
}

#line 1 "<svg onload=alert(2)>.cu"
template <typename T>
__global__ void marked_up(float* data) {
  data[threadIdx.x + 1] = 0;
}
