// The checked program may close descriptors that it does not know, and reuse their numbers.
#pragma once

#include <sys/stat.h>

namespace devsan {

// What tells one socket from another. Zero for anything else.
inline ino_t InodeOf(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

}  // namespace devsan
