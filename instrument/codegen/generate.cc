#include "instrument/codegen/generate.h"

#include "instrument/codegen/local_arrays.h"
#include "instrument/expand/expand.h"
#include "instrument/hip/program.h"
#include "instrument/lower/amdgpu/lower.h"
#include "instrument/lower/cpu/lower.h"
#include "instrument/lower/nvptx/lower.h"
#include "instrument/ptx/registers.h"
#include "support/offload_bundle.h"

namespace devsan {
namespace {

llvm::Expected<abi::CodegenReply> Compile(llvm::Expected<MarkedKernel> marked,
                                          const abi::CodegenRequest& request,
                                          Architecture source = {}) {
  if (!marked) return marked.takeError();
  GpuKernel gpu = {.name = request.kernel,
                   .target = request.target,
                   .argument_bytes = marked->signature.parameter_size,
                   .max_threads = marked->signature.max_threads,
                   .source = source};

  auto expanded = Expand(std::move(*marked), request.target, request.checks);
  if (!expanded) return expanded.takeError();
  gpu.argument_bytes += expanded->description.ParametersOffset();

  using enum abi::Target::Kind;
  llvm::Module& module = *expanded->module;
  llvm::Function& entry = *expanded->entry;
  auto image = request.target.kind == kCpu      ? LowerForCpu(module, entry, /*stackless=*/true)
               : request.target.kind == kAmdgpu ? LowerForAmdgpu(module, entry, gpu)
                                                : LowerForNvptx(module, entry, gpu);
  if (!image) return image.takeError();
  return abi::CodegenReply{.kernel = std::move(expanded->description), .image = std::move(*image)};
}

// PTX for a marked kernel with its local arrays in registers. Empty if that would change little.
std::string WithArraysInRegisters(abi::CodegenRequest request, const ptx::Program& program,
                                  llvm::LLVMContext& context) {
  constexpr uint64_t kLeastBytes = 128;
  auto marked = llvm::expectedToOptional(program.Lift(request.kernel, context));
  // ptxas fits a kernel that has a bound.
  if (!marked || marked->signature.max_threads != 0 ||
      UnmarkConstantlyIndexedArrays(*marked->entry) < kLeastBytes) {
    return "";
  }
  request.target.kind = abi::Target::Kind::kNvptx;
  request.checks = abi::kNoChecks;
  const auto reply =
      llvm::expectedToOptional(Compile(*std::move(marked), request, program.architecture()));
  return reply ? reply->image.code : "";
}

bool IsHip(const abi::CodegenRequest& request) {
  return request.images.size() == 1 && OffloadBundle::StartsLikeOne(request.images.front());
}

llvm::Expected<abi::CodegenReply> TryGenerate(const abi::CodegenRequest& request,
                                              const std::optional<ptx::Program>& program) {
  llvm::LLVMContext context;
  if (IsHip(request)) {
    auto bundle = hip::Program::Read(request.images.front(), request.target, context);
    if (!bundle) return bundle.takeError();
    if (request.kernel.empty()) return abi::CodegenReply{.module = bundle->Describe()};
    return Compile(std::move(*bundle).Lift(request.kernel), request);
  }
  if (request.target.gfx != 0) {
    return llvm::createStringError(
        "this is CUDA code, and the device is AMD's kind; use --device cpu or --device cuda, and "
        "load no HIP code into the same process");
  }
  // Reading it again tells why.
  if (!program) return ptx::Program::Read(request.images, request.target.architecture).takeError();
  if (request.counts_registers) {
    const auto unmark = [&] { return WithArraysInRegisters(request, *program, context); };
    return abi::CodegenReply{.registers = ptx::CountRegisters(request, unmark)};
  }
  if (request.kernel.empty()) return abi::CodegenReply{.module = program->Describe()};
  context.setDiscardValueNames(true);
  return Compile(program->Lift(request.kernel, context), request, program->architecture());
}

}  // namespace

std::optional<ptx::Program> TryReadAhead(const abi::CodegenRequest& request) {
  if (IsHip(request)) return std::nullopt;
  return llvm::expectedToOptional(ptx::Program::Read(request.images, request.target.architecture));
}

abi::CodegenReply Generate(const abi::CodegenRequest& request,
                           const std::optional<ptx::Program>& program) {
  llvm::Expected<abi::CodegenReply> reply = TryGenerate(request, program);
  if (!reply) return {.error = llvm::toString(reply.takeError())};
  return std::move(*reply);
}

}  // namespace devsan
