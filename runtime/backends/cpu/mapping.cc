#include "runtime/backends/cpu/mapping.h"

#include <sys/mman.h>

#include <string>

namespace devsan::cpu {

Result<Mapping> Mapping::Create(uint64_t size, Access access) {
  const int protection = access == Access::kNone ? PROT_NONE : PROT_READ | PROT_WRITE;
  void* data = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) {
    return Error{ErrorKind::kOutOfMemory,
                 "the virtual device cannot map " + std::to_string(size) +
                     " bytes of host memory; raise the limit (ulimit -v) or use less memory"};
  }
  Mapping mapping;
  mapping.data_ = static_cast<uint8_t*>(data);
  mapping.size_ = size;
  return mapping;
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

Failure Mapping::EnsureSize(uint64_t size) {
  if (size <= size_) return {};
  Result<Mapping> larger = Create(size);
  if (!larger) return larger.error();
  *this = std::move(*larger);
  return {};
}

}  // namespace devsan::cpu
