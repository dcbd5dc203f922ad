// HIP's functions that need no code of their own: they jump to another, or are refused.
#include "runtime/api/per_thread_stream.h"
#include "runtime/api/unsupported.h"

// HIP's name is noted, as by CallAs, and CUDA's function gets the arguments, whatever they are.
#define DEVSAN_ENTRY_POINT(name) ".text\n.globl " name "\n.type " name ", @function\n" name ":\n"
#define DEVSAN_RENAMED(hip, cuda) \
  asm(".section .rodata\n1: .asciz \"" #hip "\"\n" DEVSAN_ENTRY_POINT(#hip) \
      "movq hip_function_called@gottpoff(%rip), %r11\n"                   \
      "leaq 1b(%rip), %r10\n"                                             \
      "movq %r10, %fs:(%r11)\n"                                           \
      "jmp " #cuda "@PLT\n");
#define DEVSAN_SAME(name) DEVSAN_RENAMED(hip##name, cuda##name)
// For a function that starts no Call.
#define DEVSAN_ALIAS(hip, cuda) asm(DEVSAN_ENTRY_POINT(#hip) "jmp " #cuda "@PLT\n");
#include "runtime/api/hip/forwarded.inc"
#include "runtime/api/hip/per_thread_stream.inc"
#include "runtime/api/hip/unsupported.inc"
