#include "instrument/ptx/program.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "instrument/ptx/grid_functions.h"
#include "instrument/ptx/lift/kernel.h"
#include "instrument/ptx/read/chosen_ptx.h"

namespace devsan::ptx {

llvm::Expected<Program> Program::Read(const std::vector<std::string>& images,
                                      uint32_t device_architecture) {
  std::vector<std::string> texts;
  Program program;
  for (const std::string& image : images) {
    llvm::Expected<ChosenPtx> chosen = ChoosePtx(image, device_architecture);
    if (!chosen) return chosen.takeError();
    program.entries_.push_back(chosen->entry);
    program.kernels_without_ptx_.insert(chosen->kernels_in_cubin.begin(),
                                        chosen->kernels_in_cubin.end());
    std::ranges::move(chosen->texts, std::back_inserter(texts));
  }
  AddGridFunctions(texts, device_architecture);
  if (llvm::Error error = LinkedModule::Link(std::move(texts)).moveInto(program.module_)) {
    return error;
  }
  for (const LinkedFunction& function : program.module_->functions()) {
    if (function.IsDefined()) program.kernels_without_ptx_.erase(function.syntax->name.str());
  }
  return program;
}

abi::ModuleDescription Program::Describe() const {
  abi::ModuleDescription description{.architecture = architecture().number,
                                     .entries = entries_,
                                     .variables = module_->variables()};
  for (const auto& [index, function] : llvm::enumerate(module_->functions())) {
    if (function.syntax->is_kernel && function.IsDefined()) {
      description.kernels.emplace_back(SignatureOf(*function.syntax)).address =
          FunctionAddress(index);
    }
  }
  // The program can look these up, and is told why when it launches one.
  for (const std::string& name : kernels_without_ptx_)
    description.kernels.push_back({.name = name});
  return description;
}

llvm::Expected<MarkedKernel> Program::Lift(llvm::StringRef kernel,
                                           llvm::LLVMContext& context) const {
  for (const auto& [index, function] : llvm::enumerate(module_->functions())) {
    if (function.syntax->is_kernel && function.IsDefined() && function.syntax->name == kernel) {
      return LiftKernel(*module_, index, context);
    }
  }
  if (kernels_without_ptx_.contains(kernel.str())) {
    return llvm::createStringError(
        "it was linked into the cubin as machine code without line information; build its file "
        "with -lineinfo");
  }
  return llvm::createStringError("the PTX has no kernel named " + kernel +
                                 "; build the file that defines it with PTX");
}

}  // namespace devsan::ptx
