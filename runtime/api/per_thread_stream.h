// With --default-stream per-thread, the headers rename each function that takes a stream.
#pragma once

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

namespace devsan::api {

// Whether the entry point that is running was reached by its other name. It answers once.
bool TakePerThreadStream();

}  // namespace devsan::api
