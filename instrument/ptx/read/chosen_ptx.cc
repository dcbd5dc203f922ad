#include "instrument/ptx/read/chosen_ptx.h"

#include <utility>

#include "instrument/ptx/read/fat_binary.h"
#include "instrument/ptx/read/kept_ptx.h"

namespace devsan::ptx {
namespace {

using Entry = FatBinary::Entry;

llvm::Error NoPtx(Architecture built_for, bool is_bare_cubin) {
  if (is_bare_cubin) {
    return llvm::createStringError(
        "the cubin has no PTX, since it was built without line information; build it with "
        "-lineinfo (nvcc, ptxas) or with CMAKE_CUDA_FLAGS=-lineinfo (CMake), or empty the cache "
        "of the framework that built it in a run without devsan");
  }
  const std::string number = built_for.Name().substr(sizeof "sm_" - 1);
  return llvm::createStringError(
      "the program has machine code but no PTX; rebuild it with -lineinfo or -gencode "
      "arch=compute_" +
      number + ",code=compute_" + number + " (nvcc), with CMAKE_CUDA_ARCHITECTURES=" + number +
      " and no -real (CMake), with --cuda-include-ptx=all (clang), or under sanitizer-run (a "
      "PyTorch extension)");
}

llvm::Expected<KeptPtx> PtxKeptIn(const Entry& machine_code) {
  llvm::Expected<std::string> cubin = Decompress(machine_code);
  if (!cubin) return cubin.takeError();
  return RecoverPtx(*cubin);
}

}  // namespace

llvm::Expected<ChosenPtx> ChoosePtx(llvm::StringRef image, uint32_t device_architecture) {
  llvm::Expected<FatBinary> binary = ParseFatBinary(image);
  if (!binary) return binary.takeError();
  const Entry* first = binary->CodeFor(device_architecture);
  const Entry* ptx = binary->PtxFor(device_architecture);
  const bool is_elf = image.starts_with("\177ELF");
  if (first == nullptr && is_elf) {
    return llvm::createStringError("the ELF file is not a cubin, or its header is damaged");
  }
  const auto index_of = [&](const Entry* entry) -> uint32_t {
    return entry - binary->entries.data();
  };
  // If this cubin lacks PTX, so do the others: a command line has one -lineinfo for all.
  const Entry* run = ptx;
  if (first != ptx) {
    llvm::Expected<KeptPtx> kept = PtxKeptIn(*first);
    if (!kept && ptx == nullptr) return kept.takeError();
    if (!kept) {
      llvm::consumeError(kept.takeError());
    } else if (!kept->texts.empty()) {
      // If it was made from the PTX beside it, that is the same code, with its columns.
      if (ptx == nullptr || TargetOfPtx(kept->texts.front()) != ptx->architecture) {
        return ChosenPtx{index_of(first), std::move(kept->texts), std::move(kept->kernels)};
      }
      run = first;
    }
  }
  if (ptx != nullptr) {
    ChosenPtx chosen{.entry = index_of(run)};
    if (llvm::Error error = PtxOf(*ptx).moveInto(chosen.texts.emplace_back())) return error;
    return chosen;
  }
  Architecture built_for =
      binary->entries.empty() ? Architecture{} : binary->entries.back().architecture;
  if (built_for.number == 0) built_for = {device_architecture};
  return NoPtx(built_for, is_elf);
}

}  // namespace devsan::ptx
