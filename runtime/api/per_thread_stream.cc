#include "runtime/api/per_thread_stream.h"

#include <utility>

extern "C" {
[[gnu::tls_model("initial-exec")]] thread_local bool per_thread_stream_requested = false;
}

// The other name sets the flag and jumps to the function, whatever its parameters are.
#define DEVSAN_PER_THREAD(function, suffix)                        \
  asm(".text\n"                                                    \
      ".globl " #function #suffix                                  \
      "\n"                                                         \
      ".type " #function #suffix ", @function\n" #function #suffix \
      ":\n"                                                        \
      "movq per_thread_stream_requested@gottpoff(%rip), %r11\n"    \
      "movb $1, %fs:(%r11)\n"                                      \
      "jmp " #function "@PLT\n");
#include "runtime/api/hip/per_thread_stream.inc"
#include "runtime/api/per_thread_stream.inc"
#undef DEVSAN_PER_THREAD

namespace devsan::api {

bool TakePerThreadStream() { return std::exchange(per_thread_stream_requested, false); }

}  // namespace devsan::api
