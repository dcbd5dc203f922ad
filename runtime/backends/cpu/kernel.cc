#include "runtime/backends/cpu/kernel.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <string_view>

// LLVM calls these of libgcc's where the processor cannot convert narrow floats.
extern "C" void __extendhfsf2(), __truncsfhf2(), __truncdfhf2(), __truncsfbf2(), __truncdfbf2();

namespace devsan::cpu {
namespace {

constexpr uint64_t kSchedulerStackSize = 4 << 10;
constexpr uint64_t kRecursionStackSize = 512 << 10;
// The C library puts up to 64 KiB on the stack when it formats a number.
constexpr uint64_t kPrintfStackSize = 80 << 10;
constexpr uint64_t kMaxStackSize = 64 << 20;

void* FindImport(const std::string& name) {
#define DEVSAN_IMPORT(function)                        \
  {                                                    \
    #function, reinterpret_cast<void*>(&abi::function) \
  }
  static const std::pair<std::string_view, void*> kScheduler[] = {
      DEVSAN_IMPORT(devsan_cpu_barrier),        DEVSAN_IMPORT(devsan_cpu_warp),
      DEVSAN_IMPORT(devsan_cpu_gather),         DEVSAN_IMPORT(devsan_cpu_poll),
      DEVSAN_IMPORT(devsan_cpu_exit),           DEVSAN_IMPORT(devsan_cpu_abort),
      DEVSAN_IMPORT(devsan_cpu_stack_overflow), DEVSAN_IMPORT(devsan_cpu_printf),
      DEVSAN_IMPORT(devsan_cpu_interrupt),      DEVSAN_IMPORT(devsan_cpu_nanoseconds),
      DEVSAN_IMPORT(devsan_cpu_relax),
  };
#undef DEVSAN_IMPORT
  for (const auto& [known, address] : kScheduler) {
    if (known == name) return address;
  }
  static const std::pair<std::string_view, void (*)()> kConversions[] = {
      {"__extendhfsf2", __extendhfsf2},
      {"__truncsfhf2", __truncsfhf2},
      {"__truncdfhf2", __truncdfhf2},
      {"__truncsfbf2", __truncsfbf2},
      {"__truncdfbf2", __truncdfbf2}};
  for (const auto& [known, function] : kConversions) {
    if (known == name) return reinterpret_cast<void*>(function);
  }
  // This searches libm and then libc, but not the program, which may define the same names.
  static void* const kLibrary = dlopen(LIBM_SO, RTLD_NOW);
  return kLibrary == nullptr ? nullptr : dlsym(kLibrary, name.c_str());
}

bool Imports(const abi::KernelImage& image, std::string_view name) {
  return std::ranges::any_of(image.relocations,
                             [&](const auto& relocation) { return relocation.symbol == name; });
}

Error CannotLoad(const std::string& name, const std::string& reason) {
  return {ErrorKind::kToolFailure, "cannot load kernel " + name + ": " + reason};
}

Result<Mapping> MapAndLink(const std::string& name, const abi::KernelImage& image) {
  constexpr char kDamaged[] = "its compiled code is damaged; remove devsan's cache folder";
  if (image.entry_offset >= image.code.size()) return CannotLoad(name, kDamaged);
  Result<Mapping> code = Mapping::Create(image.code.size());
  if (!code) return code;
  std::memcpy(code->data(), image.code.data(), image.code.size());
  for (const abi::ImageRelocation& relocation : image.relocations) {
    uint64_t word = 0;
    if (relocation.offset > code->size() || code->size() - relocation.offset < sizeof(word)) {
      return CannotLoad(name, kDamaged);
    }
    const void* target = relocation.symbol.empty() ? code->data() : FindImport(relocation.symbol);
    if (target == nullptr) {
      return CannotLoad(name, "it calls " + relocation.symbol + ", which the C library lacks");
    }
    std::memcpy(&word, code->data() + relocation.offset, sizeof(word));
    word += reinterpret_cast<uint64_t>(target);
    std::memcpy(code->data() + relocation.offset, &word, sizeof(word));
  }
  if (mprotect(code->data(), code->size(), PROT_READ | PROT_EXEC) != 0) {
    return CannotLoad(name, "this system's security policy forbids running generated code");
  }
  return code;
}

}  // namespace

Result<std::shared_ptr<LoadedKernel>> Kernel::Load(const DeviceModel& model,
                                                   const std::string& name,
                                                   const abi::KernelDescription& description,
                                                   const abi::KernelImage& image) {
  if (std::max(image.stack_size, image.frame_size) > kMaxStackSize) {
    return Error{ErrorKind::kLaunchResources,
                 "kernel " + name + " needs more than 64 MiB of stack for each thread"};
  }
  Result<Mapping> code = MapAndLink(name, image);
  if (!code) return code.error();

  auto kernel = std::make_shared<Kernel>();
  kernel->model_ = model;
  kernel->code_ = std::move(*code);
  kernel->entry_ = reinterpret_cast<abi::CpuKernel>(kernel->code_.data() + image.entry_offset);
  kernel->stack_size_ = image.stack_size + abi::kStackReserve + kSchedulerStackSize +
                        (Imports(image, "devsan_cpu_printf") ? kPrintfStackSize : 0);
  kernel->static_shared_size_ = description.static_shared_size;
  kernel->warp_size_ = description.warp_size;
  kernel->recursive_ = image.recursive;
  kernel->polls_ = image.polls;
  kernel->form_ = image.form;
  kernel->frame_size_ = image.frame_size;
  return std::shared_ptr<LoadedKernel>(std::move(kernel));
}

uint64_t Kernel::StackSize(uint64_t for_recursion) const {
  return stack_size_ + (recursive_ ? std::max(for_recursion, kRecursionStackSize) : 0);
}

int Kernel::Occupancy(uint32_t block_threads, uint32_t dynamic_shared_size) {
  return static_cast<int>(
      model_.Occupancy(block_threads, uint64_t{static_shared_size_} + dynamic_shared_size));
}

}  // namespace devsan::cpu
