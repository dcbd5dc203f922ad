// Switches between stacks on one host thread.
//
// No library fits. Boost.Context is packaged only as a shared library, and libdevsan.so must stand
// alone; swapcontext makes a system call at each switch. Kernels also leave the floating-point
// environment alone, so this saves only the six registers that a call preserves.
#pragma once

#include <cstdint>

namespace devsan::cpu {

// The stack pointer of a suspended fiber.
using FiberContext = void*;

// Suspends the caller in `save` and resumes `resume`, whose own suspending call returns `value`.
// The two may be the same.
uint64_t SwitchFiber(FiberContext* save, const FiberContext* resume, uint64_t value);

// Suspends the caller in `save` and calls `main`, which must not return, on another stack.
// `stack_end` is aligned to 16.
uint64_t StartFiber(FiberContext* save, uint64_t stack_end, void (*main)(void*), void* argument);

}  // namespace devsan::cpu
