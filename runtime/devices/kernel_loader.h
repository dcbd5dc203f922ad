// Describes modules and compiles kernels, when they are first needed.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "runtime/abi/program.h"
#include "runtime/compilation/images.h"
#include "runtime/host/modules.h"
#include "runtime/host/reports.h"
#include "runtime/memory/device.h"

namespace devsan {

struct CompiledKernel {
  const abi::ModuleDescription* module = nullptr;
  const abi::KernelSignature* signature = nullptr;
  std::shared_ptr<const abi::KernelDescription> description;
  std::shared_ptr<LoadedKernel> code;
};

// Results, failures included, are kept for good. Any thread may call it; compiling takes long, so
// not under the runtime's lock.
class KernelLoader {
 public:
  using Generate =
      std::function<Result<abi::CodegenReply>(const Images&, const abi::CodegenRequest&)>;

  KernelLoader(Generate generate, Reports& reports)
      : generate_(std::move(generate)), reports_(reports) {}

  Result<const abi::ModuleDescription*> Describe(const Module& module, Device& device);
  Result<const abi::KernelSignature*> Signature(const Symbol& kernel, Device& device);
  Result<const CompiledKernel*> Compile(const Symbol& kernel, Device& device, abi::Checks checks);
  // What each thread of the program's own kernel needs on a real device. Zero if nothing can tell.
  uint32_t Registers(const Symbol& kernel, Device& device);

 private:
  template <typename T>
  struct Lazy {
    std::mutex mutex;
    std::optional<Result<T>> result;
  };

  template <typename Key, typename T>
  Result<const T*> Once(std::map<Key, Lazy<T>>& results, const Key& key, const auto& make);
  Result<abi::CodegenReply> Run(const Module& module, Device& device, abi::CodegenRequest request);

  Generate generate_;
  Reports& reports_;
  std::mutex mutex_;
  std::map<const Module*, Lazy<Images>> images_;
  std::map<std::pair<const Module*, uint32_t>, Lazy<abi::ModuleDescription>> descriptions_;
  std::map<std::pair<const Symbol*, int>, Lazy<abi::KernelSignature>> signatures_;
  std::map<std::tuple<const Symbol*, int, abi::Checks>, Lazy<CompiledKernel>> kernels_;
  std::map<std::pair<const Symbol*, uint32_t>, Lazy<uint32_t>> registers_;
};

}  // namespace devsan
