// Lowers IR and runs it in the test's own process.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/abi/program.h"
#include "runtime/abi/virtual_device.h"

namespace devsan {

class TestKernel {
 public:
  // `ir` defines `void @kernel(ptr %lane, ptr %data)`.
  explicit TestKernel(const std::string& ir);
  ~TestKernel();
  TestKernel(const TestKernel&) = delete;
  TestKernel& operator=(const TestKernel&) = delete;

  const std::string& Error() const { return error_; }
  const abi::KernelImage& Image() const { return image_; }

  // Returns false if the stack overflowed.
  bool Run(void* data, abi::CpuLane lane = {}) const;

 private:
  std::string error_;
  abi::KernelImage image_;
  char* code_ = nullptr;
};

// One kernel that can run any of several lines of PTX. A line is a name and the constraint letters
// of its result and sources, such as "add.rz.f32 fff", or is written out: "mov.u32 $0, %laneid; r".
class TestInstructions {
 public:
  explicit TestInstructions(const std::vector<std::string>& lines);

  const std::string& Error() const { return kernel_.Error(); }
  uint64_t Run(size_t line, uint64_t a = 0, uint64_t b = 0, uint64_t c = 0,
               const abi::CpuLane& lane = {}) const;

 private:
  TestKernel kernel_;
};

}  // namespace devsan
