#include "instrument/lower/cpu/test_kernel.h"

#include <dlfcn.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/SourceMgr.h>
#include <sys/mman.h>

#include <array>
#include <csetjmp>
#include <cstring>
#include <map>

#include "instrument/lower/cpu/lower.h"

namespace devsan {
namespace {

constexpr char kTarget[] = R"(
  target triple = "x86_64-unknown-linux-gnu"
  target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
)";

std::jmp_buf on_overflow;

void StackOverflow(abi::CpuLane* /*lane*/, uint32_t /*site*/) {
  std::longjmp(on_overflow, 1);  // NOLINT
}

const void* Import(const std::string& name) {
  if (name == "devsan_cpu_stack_overflow") return reinterpret_cast<const void*>(&StackOverflow);
  return dlsym(dlopen("libm.so.6", RTLD_NOW), name.c_str());
}

std::string CaseFor(size_t index, llvm::StringRef line) {
  static const std::map<char, std::string> kTypes = {{'b', "i8"},  {'h', "i16"},   {'r', "i32"},
                                                     {'l', "i64"}, {'f', "float"}, {'d', "double"}};
  const auto [name, letters] = line.rsplit(' ');
  std::string ir = llvm::formatv("case{0}:\n", index);
  std::string operands = " $0";
  std::string constraints = {'=', letters[0]};
  std::string arguments;
  for (size_t i = 1; i < letters.size(); ++i) {
    const std::string type = letters[i] == 'b' ? "i1" : kTypes.at(letters[i]);
    ir += llvm::formatv("%v{0}.{1} = load {2}, ptr %p{1}\n", index, i, type);
    arguments += llvm::formatv("{3}{2} %v{0}.{1}", index, i, type, i > 1 ? ", " : "");
    operands += ", $" + std::to_string(i);
    constraints += {',', letters[i]};
  }
  const std::string text = name.ends_with(";") ? name.str() : name.str() + operands + ";";
  const bool is_predicate = letters[0] == 'b';
  const std::string& type = kTypes.at(letters[0]);
  ir += llvm::formatv("%r{0} = call {1} asm \"{2}\", \"{3}\"({4})\n", index,
                      is_predicate ? "i1" : type, text, constraints, arguments);
  ir += llvm::formatv("%w{0} = {1} %r{0} to {2}\n", index,
                      is_predicate ? "zext i1" : "bitcast " + type, type);
  return ir + llvm::formatv("store {1} %w{0}, ptr %data\nret void\n", index, type).str();
}

// Its data is the result, three sources and the line's index.
std::string KernelFor(const std::vector<std::string>& lines) {
  std::string ir = "define void @kernel(ptr %lane, ptr %data) {\n";
  for (int i = 1; i <= 4; ++i)
    ir += llvm::formatv("%p{0} = getelementptr i64, ptr %data, i64 {0}\n", i);
  ir += "%line = load i64, ptr %p4\nswitch i64 %line, label %case0 [\n";
  for (size_t i = 1; i < lines.size(); ++i) ir += llvm::formatv("i64 {0}, label %case{0}\n", i);
  ir += "]\n";
  for (size_t i = 0; i < lines.size(); ++i) ir += CaseFor(i, lines[i]);
  return ir + "}\n";
}

}  // namespace

TestKernel::TestKernel(const std::string& ir) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic diagnostic;
  const auto module = llvm::parseAssemblyString(kTarget + ir, diagnostic, context);
  if (module == nullptr) {
    error_ = (diagnostic.getMessage() + ": " + diagnostic.getLineContents()).str();
    return;
  }
  llvm::Expected<abi::KernelImage> image = LowerForCpu(*module, *module->getFunction("kernel"));
  if (!image) {
    error_ = llvm::toString(image.takeError());
    return;
  }
  image_ = std::move(*image);
  code_ = static_cast<char*>(mmap(nullptr, image_.code.size(), PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  image_.code.copy(code_, image_.code.size());
  for (const abi::ImageRelocation& relocation : image_.relocations) {
    const void* address = relocation.symbol.empty() ? code_ : Import(relocation.symbol);
    if (address == nullptr) error_ = "imports " + relocation.symbol;
    *reinterpret_cast<uintptr_t*>(code_ + relocation.offset) +=
        reinterpret_cast<uintptr_t>(address);
  }
  mprotect(code_, image_.code.size(), PROT_READ | PROT_EXEC);
}

TestKernel::~TestKernel() {
  if (code_ != nullptr) munmap(code_, image_.code.size());
}

bool TestKernel::Run(void* data, abi::CpuLane lane) const {
  if (setjmp(on_overflow) != 0) return false;  // NOLINT
  reinterpret_cast<abi::CpuKernel>(code_ + image_.entry_offset)(&lane, data);
  return true;
}

TestInstructions::TestInstructions(const std::vector<std::string>& lines)
    : kernel_(KernelFor(lines)) {}

uint64_t TestInstructions::Run(size_t line, uint64_t a, uint64_t b, uint64_t c,
                               const abi::CpuLane& lane) const {
  std::array<uint64_t, 5> data = {0, a, b, c, line};
  kernel_.Run(data.data(), lane);
  return data[0];
}

}  // namespace devsan
