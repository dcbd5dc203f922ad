#include "instrument/codegen/generate.h"

#include "instrument/lower/cpu/lower.h"
#include "instrument/lower/nvptx/lower.h"
#include "instrument/pass/expand.h"
#include "instrument/ptx/program.h"

namespace devsan {
namespace {

llvm::Expected<abi::CodegenReply> TryGenerate(const abi::CodegenRequest& request) {
  auto program = ptx::Program::Read(request.images, request.target.architecture);
  if (!program) return program.takeError();
  if (request.kernel.empty()) return abi::CodegenReply{.module = (*program)->Describe()};

  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  auto marked = (*program)->Lift(request.kernel, context);
  if (!marked) return marked.takeError();
  NvptxOptions options = {.name = request.kernel,
                          .argument_bytes = marked->signature.parameter_size,
                          .architecture = request.target.architecture,
                          .architecture_specific = marked->architecture_specific};

  auto expanded = Expand(std::move(*marked), request.target, request.checks);
  if (!expanded) return expanded.takeError();
  options.argument_bytes += expanded->description.ParametersOffset();

  auto image = request.target.kind == abi::Target::Kind::kCpu
                   ? LowerForCpu(*expanded->module, *expanded->entry)
                   : LowerForNvptx(*expanded->module, *expanded->entry, options);
  if (!image) return image.takeError();
  return abi::CodegenReply{.kernel = std::move(expanded->description), .image = std::move(*image)};
}

}  // namespace

abi::CodegenReply Generate(const abi::CodegenRequest& request) {
  llvm::Expected<abi::CodegenReply> reply = TryGenerate(request);
  if (!reply) return {.error = llvm::toString(reply.takeError())};
  return std::move(*reply);
}

}  // namespace devsan
