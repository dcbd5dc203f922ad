// A program whose first run is mostly the time to compile a library's kernels.
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include "problems.h"

int main() {
  benchmarks::Words keys = benchmarks::Tabulate(100'000, benchmarks::Noise);
  thrust::device_vector<uint32_t> on_device = keys;
  thrust::sort(on_device.begin(), on_device.end());
  benchmarks::Words sorted(keys.size());
  thrust::copy(on_device.begin(), on_device.end(), sorted.begin());
  std::sort(keys.begin(), keys.end());
  return sorted == keys ? 0 : 1;
}
