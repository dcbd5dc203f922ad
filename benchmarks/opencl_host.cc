// Runs kernels.cl, which it reads from standard input, and prints what kernels.cu prints.
// The toolchain has no OpenCL, so ./dev bench builds this with the system's, if there is one.
#if __has_include(<CL/cl.h>)

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <chrono>
#include <iostream>
#include <iterator>

#include "problems.h"

namespace {

using benchmarks::kBins;
using benchmarks::kBlock;
using benchmarks::kTile;
using benchmarks::Words;

void Check(cl_int status) {
  if (status == CL_SUCCESS) return;
  std::fprintf(stderr, "OpenCL call failed with status %d\n", status);
  std::exit(1);
}

// For the calls that return an object, and their status through a last parameter.
template <typename Function, typename... Arguments>
auto Create(Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto object = function(arguments..., &status);
  Check(status);
  return object;
}

class Device {
 public:
  explicit Device(const std::string& source) {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    Check(clGetPlatformIDs(1, &platform, nullptr));
    Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr));
    context_ = Create(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
    queue_ = Create(clCreateCommandQueue, context_, device, 0);
    const char* text = source.c_str();
    program_ = Create(clCreateProgramWithSource, context_, 1, &text, nullptr);
    const std::string flags = "-DkBins=" + std::to_string(kBins) +
                              " -DkBlock=" + std::to_string(kBlock) +
                              " -DkTile=" + std::to_string(kTile);
    Check(clBuildProgram(program_, 1, &device, flags.c_str(), nullptr, nullptr));
  }

  std::vector<double> operator()(const std::string& name, const benchmarks::Problem& problem,
                                 int count, Words& result) const {
    cl_int status = CL_SUCCESS;
    cl_kernel kernel = clCreateKernel(program_, name.c_str(), &status);
    if (status == CL_INVALID_KERNEL_NAME) return {};
    Check(status);
    const cl_mem buffers[] = {Upload(problem.a), Upload(problem.b), Upload(problem.out)};
    for (int i = 0; i < 3; ++i) Check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
    Check(clSetKernelArg(kernel, 3, sizeof(problem.n), &problem.n));
    const size_t threads[] = {problem.threads, problem.threads};
    const size_t group[] = {problem.square ? kTile : kBlock, kTile};

    std::vector<double> times;
    for (int launch = 0; launch < count; ++launch) {
      if (launch != 0) Fill(buffers[2], problem.out);
      const auto start = std::chrono::steady_clock::now();
      Check(clEnqueueNDRangeKernel(queue_, kernel, problem.square ? 2 : 1, nullptr, threads, group,
                                   0, nullptr, nullptr));
      Check(clFinish(queue_));
      const auto elapsed = std::chrono::steady_clock::now() - start;
      times.push_back(std::chrono::duration<double, std::milli>(elapsed).count());
    }

    Check(clEnqueueReadBuffer(queue_, buffers[2], CL_TRUE, 0, result.size() * 4, result.data(), 0,
                              nullptr, nullptr));
    for (cl_mem buffer : buffers) Check(clReleaseMemObject(buffer));
    Check(clReleaseKernel(kernel));
    return times;
  }

 private:
  void Fill(cl_mem buffer, const Words& words) const {
    Check(clEnqueueWriteBuffer(queue_, buffer, CL_TRUE, 0, words.size() * 4, words.data(), 0,
                               nullptr, nullptr));
  }

  cl_mem Upload(const Words& words) const {
    cl_mem buffer = Create(clCreateBuffer, context_, CL_MEM_READ_WRITE, words.size() * 4, nullptr);
    Fill(buffer, words);
    return buffer;
  }

  cl_context context_;
  cl_command_queue queue_;
  cl_program program_;
};

}  // namespace

int main(int argc, char** argv) {
  const benchmarks::Options options = benchmarks::ParseOptions(argc, argv);
  return benchmarks::RunAll(options, Device({std::istreambuf_iterator<char>(std::cin), {}}));
}

#endif
