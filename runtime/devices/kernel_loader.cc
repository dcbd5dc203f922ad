#include "runtime/devices/kernel_loader.h"

#include <algorithm>

#include "runtime/compilation/ptxas.h"
#include "runtime/devices/architectures.h"

namespace devsan {
namespace {

// Code for an older architecture often does without the instruction that we lack.
Error SuggestOlderCode(Error error, const Module& module, const abi::ModuleDescription& description,
                       abi::Target device) {
  if (error.kind != ErrorKind::kUnsupported || device.kind != abi::Target::Kind::kCpu ||
      module.unloaded) {
    return error;
  }
  if (const std::optional<uint32_t> older = FindOlderCode(module, description)) {
    error.message += "; --virtual-arch sm_" + std::to_string(*older) + " checks its older code";
  }
  return error;
}

}  // namespace

template <typename Key, typename T>
Result<const T*> KernelLoader::Once(std::map<Key, Lazy<T>>& results, const Key& key,
                                    const auto& make) {
  std::unique_lock lock(mutex_);
  Lazy<T>& lazy = results[key];
  lock.unlock();
  const std::scoped_lock making(lazy.mutex);
  Result<T>& result = lazy.result ? *lazy.result : lazy.result.emplace(make());
  if (!result) return result.error();
  return &*result;
}

Result<abi::CodegenReply> KernelLoader::Run(const Module& module, Device& device,
                                            abi::CodegenRequest request) {
  if (module.unloaded) {
    return Error{ErrorKind::kUnsupported, "the library that held its code has been unloaded"};
  }
  const Images* images = *Once(images_, &module, [&] { return Images(module.images); });
  request.target = device.backend().Target();
  return generate_(*images, request);
}

Result<const abi::ModuleDescription*> KernelLoader::Describe(const Module& module, Device& device) {
  const auto describe = [&]() -> Result<abi::ModuleDescription> {
    Result<abi::CodegenReply> reply = Run(module, device, {});
    if (!reply) return reply.error();
    ReportChosenCode(module, reply->module, device.backend().Target(), reports_);
    return std::move(reply->module);
  };
  return Once(descriptions_, {&module, device.architecture()}, describe);
}

Result<const abi::KernelSignature*> KernelLoader::Signature(const Symbol& kernel, Device& device) {
  const auto find = [&]() -> Result<abi::KernelSignature> {
    Result<const abi::ModuleDescription*> module = Describe(*kernel.module, device);
    if (!module) return module.error();
    const std::vector<abi::KernelSignature>& kernels = (*module)->kernels;
    const auto signature = std::ranges::find(kernels, kernel.name, &abi::KernelSignature::name);
    if (signature != kernels.end()) return *signature;
    return Error{ErrorKind::kUnsupported,
                 "the program holds no PTX for this kernel on this architecture; is it left out "
                 "by a test of __CUDA_ARCH__?"};
  };
  return Once(signatures_, {&kernel, device.index()}, find);
}

Result<const CompiledKernel*> KernelLoader::Compile(const Symbol& kernel, Device& device,
                                                    abi::Checks checks) {
  const auto compile = [&]() -> Result<CompiledKernel> {
    Result<const abi::KernelSignature*> signature = Signature(kernel, device);
    if (!signature) return signature.error();
    Result<abi::CodegenReply> reply =
        Run(*kernel.module, device, {.kernel = kernel.name, .checks = checks});
    const abi::ModuleDescription* module = *Describe(*kernel.module, device);
    if (!reply) {
      return SuggestOlderCode(reply.error(), *kernel.module, *module, device.backend().Target());
    }
    if (reply->kernel.calls != 0) reply->image.stack_size += abi::kDeviceCallStackSize;
    Result<std::shared_ptr<LoadedKernel>> code =
        device.backend().Load(kernel.name, reply->kernel, reply->image);
    if (!code) return code.error();
    return CompiledKernel{module, *signature,
                          std::make_shared<abi::KernelDescription>(std::move(reply->kernel)),
                          *code};
  };
  return Once(kernels_, {&kernel, device.index(), checks}, compile);
}

uint32_t KernelLoader::Registers(const Symbol& kernel, Device& device) {
  const auto count = [&]() -> Result<uint32_t> {
    // AMD's compiler fits every kernel to the largest block that it may get.
    if (device.backend().Target().gfx != 0) return 0;
    Result<abi::CodegenReply> reply =
        Run(*kernel.module, device,
            {.kernel = kernel.name, .counts_registers = true, .ptxas = FindPtxas()});
    return reply ? reply->registers : 0;
  };
  return **Once(registers_, {&kernel, device.architecture()}, count);
}

}  // namespace devsan
