// Does what its arguments say, in order, so that tests can end a run in every way.

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

template <typename T>
__global__ void fill(T* data) {
  data[threadIdx.x] = 1;  // FILL
}
__global__ void fit(int* data) { data[threadIdx.x] = 2; }

namespace {

int* Allocate() {
  int* data = nullptr;
  cudaMalloc(&data, 30 * sizeof(int));  // ALLOCATE
  return data;
}

void Overrun() {
  int* data = Allocate();
  fill<<<1, 32>>>(data);  // LAUNCH
  cudaFree(data);
}

void Fit() {
  int* data = Allocate();
  fit<<<1, 30>>>(data);
  cudaFree(data);
}

// The child carries on with the next steps, and the parent ends once the child has.
void Fork() {
  if (fork() == 0) return;
  wait(nullptr);
  std::exit(0);
}

}  // namespace

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const auto is = [&](const char* step) { return std::strcmp(argv[i], step) == 0; };
    if (is("overrun")) Overrun();
    if (is("fit")) Fit();
    if (is("refused")) fit<<<1, 1025>>>(nullptr);
    if (is("unsupported")) cudaGraphicsUnregisterResource(nullptr);
    if (is("leak")) Allocate();
    if (is("warn")) cudaSetDevice(99);
    if (is("print")) std::printf("buffered output\n");
    if (is("fork")) Fork();
    if (is("exec")) execv(argv[0], argv + i);
    if (is("close")) {
      for (int descriptor = 3; descriptor < 64; ++descriptor) close(descriptor);
    }
    if (is("return7")) return 7;
    if (is("_exit")) _exit(0);
    if (is("abort")) std::abort();
    if (is("kill")) raise(SIGKILL);
    if (is("pause")) {
      std::puts("paused");
      std::fflush(stdout);
      pause();
    }
  }
  return 0;
}
