// The seeds decide whether this explores PTX or fat binaries.

#include <cstddef>
#include <cstdint>

#include "instrument/ptx/fuzz/exercise.h"

// LLVM's libraries are built without ASan, so they do not unpoison what its headers poison.
extern "C" const char* __asan_default_options() { return "allow_user_poisoning=0"; }

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  devsan::ptx::Exercise({reinterpret_cast<const char*>(data), size});
  return 0;
}
