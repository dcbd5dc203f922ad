// Whole programs, in tests/, check what the loops compute.
#include "instrument/lower/stackless/stackless.h"

#include <gtest/gtest.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/SourceMgr.h>

namespace devsan {
namespace {

using abi::CpuForm;

class StacklessTest : public testing::Test {
 protected:
  StacklessKernel Make(const std::string& body, const std::string& others = "") {
    llvm::SMDiagnostic problem;
    module_ = llvm::parseAssemblyString(
        "declare void @devsan_cpu_poll(ptr, i32, i32, i32)\n"
        "declare void @use(...)\n"
        "define void @entry(ptr %lane, ptr dereferenceable(16) %arguments) {\n" +
            body + "\n}\n" + others,
        problem, context_);
    if (module_ == nullptr) throw std::invalid_argument(problem.getMessage().str());
    const StacklessKernel kernel = MakeStackless(*module_->getFunction("entry"));
    EXPECT_FALSE(llvm::verifyModule(*module_, &llvm::errs()));
    return kernel;
  }

  std::string NamesBeforeTheLoop() {
    std::string names;
    for (const llvm::Instruction& instruction : module_->getFunction("entry")->getEntryBlock()) {
      if (instruction.hasName()) names += instruction.getName().str() + " ";
    }
    return names;
  }

  llvm::LLVMContext context_;
  std::unique_ptr<llvm::Module> module_;
};

TEST_F(StacklessTest, OnlyWhatIsSafeAndAlikeForAllThreadsLeavesTheLoop) {
  const StacklessKernel kernel = Make(R"(
    %block = load ptr, ptr %lane
    %block_x = load i32, ptr %block
    %field = getelementptr i8, ptr %lane, i64 8
    %thread_x = load i32, ptr %field
    %data = load ptr, ptr %arguments
    %word = load i32, ptr %data
    %product = mul i32 %block_x, 3
    %quotient = udiv i32 3, %block_x
    call void (...) @use(i32 %thread_x, i32 %word, i32 %product, i32 %quotient)
    ret void)");
  EXPECT_EQ(kernel.form, CpuForm::kBlock);
  EXPECT_EQ(NamesBeforeTheLoop(), "block block_x data product ");
}

TEST_F(StacklessTest, TheFrameHoldsLocalsAndWhatCannotBeLoadedAgain) {
  const StacklessKernel kernel = Make(R"(
  start:
    %local = alloca [5 x i32]
    %data = load ptr, ptr %arguments
    %word = load i32, ptr %data
    br label %loop
  loop:
    %a = phi i32 [0, %start], [%b, %loop], [%b, %loop]
    %b = phi i32 [1, %start], [%a, %loop], [%a, %loop]
    %short_lived = load i32, ptr %data
    call void @devsan_cpu_poll(ptr %lane, i32 %short_lived, i32 0, i32 7)
    switch i32 %word, label %end [i32 1, label %loop i32 2, label %loop]
  end:
    call void (...) @use(ptr %local, ptr %data)
    ret void)");
  EXPECT_EQ(kernel.form, CpuForm::kLanes);
  EXPECT_EQ(kernel.frame_size, (3 + 5) * sizeof(uint32_t));
}

TEST_F(StacklessTest, AWaitInAnotherFunctionNeedsAStack) {
  const StacklessKernel kernel = Make("call void @wait(ptr %lane)\n ret void", R"(
    define void @wait(ptr %lane) {
      call void @devsan_cpu_poll(ptr %lane, i32 0, i32 0, i32 7)
      ret void
    })");
  EXPECT_EQ(kernel.form, CpuForm::kThread);
}

}  // namespace
}  // namespace devsan
