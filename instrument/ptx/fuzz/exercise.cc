#include "instrument/ptx/fuzz/exercise.h"

#include <llvm/IR/Verifier.h>
#include <llvm/Support/raw_ostream.h>

#include <cstdlib>
#include <utility>

#include "instrument/ptx/program.h"

namespace devsan::ptx {
namespace {

constexpr uint32_t kArchitecture = 90;

void RequireMessage(llvm::Error error) {
  if (llvm::toString(std::move(error)).empty()) std::abort();
}

}  // namespace

size_t Exercise(llvm::StringRef image) {
  llvm::Expected<std::unique_ptr<Program>> program = Program::Read({image.str()}, kArchitecture);
  if (!program) {
    RequireMessage(program.takeError());
    return 0;
  }
  size_t lifted = 0;
  for (const abi::KernelSignature& signature : (*program)->Describe().kernels) {
    llvm::LLVMContext context;
    llvm::Expected<MarkedKernel> kernel = (*program)->Lift(signature.name, context);
    if (!kernel) {
      RequireMessage(kernel.takeError());
    } else if (llvm::verifyModule(*kernel->module, &llvm::errs())) {
      std::abort();
    } else {
      ++lifted;
    }
  }
  return lifted;
}

}  // namespace devsan::ptx
