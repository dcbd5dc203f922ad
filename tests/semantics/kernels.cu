#include <cstdio>
#include <iterator>

#include "tests/semantics/device_helpers.h"
#include "tests/semantics/form.h"
#include "tests/semantics/notation.h"

namespace semantics {
namespace {

#define GROUP integer
#define FORMS "tests/semantics/forms/integer.inc"
#include "tests/semantics/group.inc"

#define GROUP video
#define FORMS "tests/semantics/forms/video.inc"
#include "tests/semantics/group.inc"

#define GROUP floating
#define FORMS "tests/semantics/forms/floating.inc"
#include "tests/semantics/group.inc"

#define GROUP halves
#define FORMS "tests/semantics/forms/halves.inc"
#include "tests/semantics/group.inc"

#define GROUP conversion
#define FORMS "tests/semantics/forms/conversion.inc"
#include "tests/semantics/group.inc"

#define GROUP warp
#define FORMS "tests/semantics/forms/warp.inc"
#include "tests/semantics/group.inc"

#define GROUP atomic
#define FORMS "tests/semantics/forms/atomic.inc"
#include "tests/semantics/group.inc"

#define GROUP library
#define FORMS "tests/semantics/forms/library.inc"
#include "tests/semantics/group.inc"

#define GROUP matrix
#define FORMS "tests/semantics/forms/matrix.inc"
#include "tests/semantics/group.inc"

#define GROUP fragment
#define FORMS "tests/semantics/forms/fragment.inc"
#include "tests/semantics/group.inc"

#define GROUP warp_matrix
#define FORMS "tests/semantics/forms/warp_matrix.inc"
#include "tests/semantics/group.inc"

template <typename T>
class DeviceArray {
 public:
  DeviceArray() { cudaMalloc(&data_, kSamples * sizeof(T)); }
  ~DeviceArray() { cudaFree(data_); }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;

  T* Data() const { return data_; }

 private:
  T* data_ = nullptr;
};

}  // namespace

std::vector<Group> Groups() {
  return {integer::Describe(),    video::Describe(),    floating::Describe(),   halves::Describe(),
          conversion::Describe(), warp::Describe(),     atomic::Describe(),     library::Describe(),
          matrix::Describe(),     fragment::Describe(), warp_matrix::Describe()};
}

std::vector<uint64_t> Run(const Group& group, int form, const std::vector<Sample>& samples) {
  const DeviceArray<Sample> inputs;
  const DeviceArray<uint64_t> outputs;
  const DeviceArray<uint64_t> cells;
  std::vector<uint64_t> results(kSamples);
  cudaMemcpy(inputs.Data(), samples.data(), kSamples * sizeof(Sample), cudaMemcpyHostToDevice);
  group.kernel<<<kSamples / kBlockSize, kBlockSize>>>(form, inputs.Data(), outputs.Data(),
                                                      cells.Data());
  cudaMemcpy(results.data(), outputs.Data(), kSamples * sizeof(uint64_t), cudaMemcpyDeviceToHost);
  if (const cudaError_t error = cudaGetLastError()) {
    std::fprintf(stderr, "%s, in the group %s: %s\n", group.forms[form].name, group.name,
                 cudaGetErrorString(error));
    results.clear();
  }
  return results;
}

}  // namespace semantics
