// devsan-codegen. It runs outside the checked program, so that LLVM is never loaded into that.

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/InitLLVM.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/raw_ostream.h>

#include <cstdlib>

#include "instrument/codegen/generate.h"
#include "instrument/codegen/server.h"
#include "support/offload_bundle.h"

namespace devsan {
namespace {

constexpr char kUsage[] = R"(usage: devsan-codegen --serve
       devsan-codegen --ptx ARCH CHECKS FILE [KERNEL]
       devsan-codegen --code-object GFX CHECKS FILE [KERNEL]
The first form serves the runtime. The others print the instrumented GPU code of a kernel in FILE,
or list the kernels. For --ptx, FILE is PTX or a fat binary, and ARCH is 90 for sm_90. For
--code-object, FILE is a HIP object file from sanitizer-cc, and GFX is such as gfx90a. CHECKS is 1
for memcheck and 15 for all.
)";

int Fail(const llvm::Twine& message) {
  llvm::errs() << "devsan-codegen: " << message << '\n';
  return 1;
}

std::string ReadFileOrExit(const char* path) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer) std::exit(Fail(llvm::Twine(path) + ": " + buffer.getError().message()));
  return (*buffer)->getBuffer().str();
}

int PrintGpuCode(abi::Target::Kind kind, llvm::ArrayRef<char*> arguments) {
  abi::CodegenRequest request = {.target = {.kind = kind}};
  const bool amd = kind == abi::Target::Kind::kAmdgpu;
  if (amd) request.target.gfx = TryParseGfx(arguments[0]).value_or(0);
  if (!(amd ? request.target.gfx != 0
            : llvm::to_integer(arguments[0], request.target.architecture)) ||
      !llvm::to_integer(arguments[1], request.checks)) {
    return Fail(kUsage);
  }
  std::string& image = request.images.emplace_back(ReadFileOrExit(arguments[2]));
  if (amd) image.erase(0, image.find(OffloadBundle::kMagic));
  if (image.empty()) return Fail(llvm::Twine(arguments[2]) + " holds no device code");
  if (arguments.size() > 3) request.kernel = arguments[3];

  const abi::CodegenReply reply = Generate(request, TryReadAhead(request));
  if (!reply.error.empty()) return Fail(reply.error);
  for (const abi::KernelSignature& kernel : reply.module.kernels)
    llvm::outs() << kernel.name << '\n';
  llvm::outs() << reply.image.code;
  return 0;
}

}  // namespace
}  // namespace devsan

int main(int argc, char** argv) {
  const llvm::InitLLVM llvm(argc, argv);
  using Kind = devsan::abi::Target::Kind;
  const llvm::StringRef form = argc == 5 || argc == 6 ? argv[1] : "";
  if (form == "--ptx" || form == "--code-object") {
    return devsan::PrintGpuCode(form == "--ptx" ? Kind::kNvptx : Kind::kAmdgpu,
                                {argv + 2, argv + argc});
  }
  if (argc == 2 && llvm::StringRef(argv[1]) == "--serve") return devsan::StartServer();
  llvm::errs() << devsan::kUsage;
  return 2;
}
