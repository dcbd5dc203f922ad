#include "runtime/backends/cpu/fiber.h"

#if !defined(__x86_64__)
#error "The virtual device runs only on x86-64."
#endif

namespace devsan::cpu {

#define DEVSAN_SUSPEND_IN_RDI \
  "push %rbp\n"               \
  "push %rbx\n"               \
  "push %r12\n"               \
  "push %r13\n"               \
  "push %r14\n"               \
  "push %r15\n"               \
  "mov %rsp, (%rdi)\n"

// It ends with a jump, because the next lane resumes at the previous barrier, not at the one that
// this lane has reached. A `ret` would be mispredicted whenever the two differ.
[[gnu::naked]] uint64_t SwitchFiber(FiberContext* /*save*/, const FiberContext* /*resume*/,
                                    uint64_t /*value*/) {
  asm(DEVSAN_SUSPEND_IN_RDI
      "mov (%rsi), %rsp\n"
      "mov %rdx, %rax\n"
      "pop %r15\n"
      "pop %r14\n"
      "pop %r13\n"
      "pop %r12\n"
      "pop %rbx\n"
      "pop %rbp\n"
      "pop %rcx\n"
      "jmp *%rcx\n");
}

// The null frame pointer and return address end a debugger's backtrace.
[[gnu::naked]] uint64_t StartFiber(FiberContext* /*save*/, uint64_t /*stack_end*/,
                                   void (* /*main*/)(void*), void* /*argument*/) {
  asm(DEVSAN_SUSPEND_IN_RDI
      "mov %rsi, %rsp\n"
      "mov %rcx, %rdi\n"
      "xor %ebp, %ebp\n"
      "push %rbp\n"
      "jmp *%rdx\n");
}

}  // namespace devsan::cpu
