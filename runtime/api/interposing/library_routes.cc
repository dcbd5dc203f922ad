#include "runtime/api/interposing/library_routes.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string_view>

#include "demangle/names.h"
#include "runtime/api/interposing/machine_code.h"
#include "runtime/calls/session.h"
#include "runtime/host/unseen_code.h"

namespace devsan::api {
namespace {

// The versions whose interface runtime/libraries has.
constexpr std::string_view kServed[] = {
    "libcublas.so.12", "libcublas.so.13", "libcublasLt.so.12", "libcublasLt.so.13",
    "libcufft.so.11",  "libcufft.so.12",  "libcurand.so.10",   "libcusparse.so.12"};

struct VendorCode {
  std::mutex mutex;
  std::map<uint64_t, uint64_t> ends;  // Of each library, by its start.
};

VendorCode& TheVendorCode() {
  static auto& code = *new VendorCode;
  return code;
}

bool IsVendorCode(uint64_t address) {
  VendorCode& code = TheVendorCode();
  const std::scoped_lock lock(code.mutex);
  const auto next = code.ends.upper_bound(address);
  return next != code.ends.begin() && address < std::prev(next)->second;
}

void* LookUpOurs(const LibraryFunction& function) {
  // A wheel's copy of a library has a hash in its name.
  std::string library = function.library.name;
  if (const size_t hash = library.find('-'); hash < library.find('.')) {
    library.erase(hash, library.find('.') - hash);
  }
  if (std::ranges::count(kServed, library) == 0) return nullptr;
  return dlsym(RTLD_DEFAULT, ("devsan_" + function.name + "_v1").c_str());
}

void* FindOurs(const LibraryFunction& function) {
  if (!function.is_looked_up) {
    function.ours = LookUpOurs(function);
    function.is_looked_up = true;
  }
  return function.ours;
}

// Frameworks ask every library that is installed. The answer needs no device.
bool OnlyGivesVersion(std::string_view function) {
  return function.ends_with("GetVersion") || function == "cudnnGetCudartVersion" ||
         function.ends_with("GetProperty");
}

[[noreturn]] void Refuse(const LibraryFunction& function) {
  const std::string name = DisplayName(function.name, DemangleMode::kSimple);
  calls::Refuse(name.substr(0, name.rfind("_v2")) + " of " + function.library.name +
                " is not supported on the virtual device; leave that part of the program out of "
                "this run, or use a GPU, where it runs unchecked");
}

}  // namespace

// Gives the function that the call goes on to.
extern "C" [[gnu::used, gnu::visibility("hidden")]] void* RouteLibraryCall(
    const LibraryFunction& function, uint64_t caller) {
  const bool is_real = !function.library.is_stand_in;
  if (is_real && (VendorCall::IsUnderWay() || IsVendorCode(caller))) return function.address;
  if (is_real && FindOurs(function) == nullptr && OnlyGivesVersion(function.name)) {
    return function.address;
  }
  const bool is_on_gpu = calls::UsesNvidiaGpu();
  if (is_on_gpu && !is_real) {
    calls::Refuse("kernels run on a GPU, but the program has loaded devsan's " +
                  function.library.name + "; take its folder out of LD_LIBRARY_PATH");
  }
  if (void* ours = FindOurs(function)) {
    SetVendorFunction(is_on_gpu ? function.address : nullptr);
    return ours;
  }
  if (!is_on_gpu) Refuse(function);
  calls::NoteUnseenCall(DisplayName(function.name, DemangleMode::kSimple));
  return function.address;
}

namespace {

// Keeps every register that can hold an argument while it asks RouteLibraryCall about r10.
[[gnu::naked]] void EnterLibrary() {
  asm(R"(
    subq $184, %rsp
    .cfi_adjust_cfa_offset 184
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
      movups %xmm\n, 16 * \n(%rsp)
    .endr
    movq %rdi, 128(%rsp); movq %rsi, 136(%rsp); movq %rdx, 144(%rsp); movq %rcx, 152(%rsp)
    movq %r8, 160(%rsp); movq %r9, 168(%rsp); movq %rax, 176(%rsp)
    movq %r10, %rdi
    movq 184(%rsp), %rsi
    call RouteLibraryCall
    movq %rax, %r11
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
      movups 16 * \n(%rsp), %xmm\n
    .endr
    movq 128(%rsp), %rdi; movq 136(%rsp), %rsi; movq 144(%rsp), %rdx; movq 152(%rsp), %rcx
    movq 160(%rsp), %r8; movq 168(%rsp), %r9; movq 176(%rsp), %rax
    addq $184, %rsp
    .cfi_adjust_cfa_offset -184
    jmp *%r11)");
}

}  // namespace

std::string CodeThatRoutes(const LibraryFunction& function) {
  return JumpWithNote(reinterpret_cast<uint64_t>(&EnterLibrary), &function);
}

void NoteVendorCode(const dl_phdr_info& library) {
  uint64_t end = 0;
  for (const Elf64_Phdr& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    end = std::max(end, segment.p_vaddr + segment.p_memsz);
  }
  const std::scoped_lock lock(TheVendorCode().mutex);
  TheVendorCode().ends[library.dlpi_addr] = library.dlpi_addr + end;
}

void ForgetVendorCode(const dl_phdr_info& unloaded) {
  const std::scoped_lock lock(TheVendorCode().mutex);
  TheVendorCode().ends.erase(unloaded.dlpi_addr);
}

}  // namespace devsan::api
