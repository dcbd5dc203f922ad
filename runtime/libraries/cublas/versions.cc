#include "runtime/libraries/cublas/versions.h"

#include <cublas_v2.h>

#include "runtime/calls/session.h"
#include "runtime/libraries/common/identity.h"

namespace devsan::libraries::cublas {
namespace {

Version OurVersion() {
  if (calls::UsesCuda12()) return {12, 9, 1};
  return {CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH};
}

}  // namespace

size_t VersionNumber() {
  const auto [major, minor, patch] = OurVersion();
  return major * 10000 + minor * 100 + patch;
}

size_t GetCudartVersion() { return calls::UsesCuda12() ? 12090 : 13000; }

Status GetProperty(LibraryCall& /*call*/, int property, int* value) {
  return OurVersion().GiveProperty(property, value, CUBLAS_STATUS_INVALID_VALUE);
}

}  // namespace devsan::libraries::cublas
