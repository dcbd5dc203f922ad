#include "runtime/api/hip/dialect.h"

#include <atomic>
#include <string_view>
#include <utility>

#include "runtime/support/offload_bundle.h"

extern "C" {
[[gnu::tls_model("initial-exec")]] thread_local const char* hip_function_called = nullptr;
}

// HIP's name is noted, and CUDA's function gets the arguments, whatever they are.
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

namespace devsan::api {
namespace {

std::atomic<bool> uses_hip = false;
std::atomic<uint32_t> first_gfx = 0;

}  // namespace

void CallAs(const char* hip_function) { hip_function_called = hip_function; }

const char* TakeNameOfCall(const char* function) {
  if (hip_function_called != nullptr) function = std::exchange(hip_function_called, nullptr);
  if (!uses_hip && std::string_view(function).starts_with("hip")) NoteHip();
  return function;
}

void NoteHip(uint32_t gfx) {
  uses_hip = true;
  uint32_t none = 0;
  first_gfx.compare_exchange_strong(none, gfx);
}

bool UsesHip() { return uses_hip; }

uint32_t PreferredGfx() { return first_gfx != 0 ? first_gfx.load() : kDefaultGfx; }

}  // namespace devsan::api
