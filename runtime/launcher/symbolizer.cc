#include "runtime/launcher/symbolizer.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/DebugInfo/Symbolize/Symbolize.h>
#include <llvm/Support/Path.h>

#include <algorithm>
#include <string_view>

#include "reporters/stacks.h"

namespace devsan {
namespace {

using report::Frame;

std::string Known(const std::string& text) {
  return text == llvm::DILineInfo::BadString ? "" : text;
}

// Whether the frame stands between the user's line and the runtime: a stub that the compiler made,
// or one of the C++ overloads in cuda_runtime.h.
bool IsGlue(const Frame& frame, const std::string& kernel) {
  if (frame.function.empty()) return false;
  const std::string name = Demangle(frame.function, DemangleMode::kSimple);
  // nvcc gives a kernel's host function the kernel's own name.
  if (!kernel.empty() && name == Demangle(kernel, DemangleMode::kSimple)) return true;
  return name.find("__device_stub_") != std::string::npos || name.starts_with("__cudaLaunch") ||
         name == "cudaLaunchKernel" || report::BaseName(frame.file) == "cuda_runtime.h";
}

bool IsStartUp(const Frame& frame) {
  const std::string_view module = report::BaseName(frame.module);
  for (const std::string_view prefix :
       {"libc.so", "libc-", "libpthread", "libstdc++", "ld-linux"}) {
    if (module.starts_with(prefix)) return true;
  }
  const std::string name = Demangle(frame.function, DemangleMode::kSimple);
  return name == "_start" || name.starts_with("std::") || name == "execute_native_thread_routine";
}

// GoogleTest's own frames, from the one that calls a test's body, say nothing about the test.
bool CallsTests(const Frame& frame) {
  return frame.function.starts_with("_ZN7testing8internal") &&
         frame.function.find("ExceptionsInMethod") != std::string::npos;
}

void Tidy(report::Stack& stack, const std::string& kernel) {
  stack.erase(stack.begin(), std::ranges::find_if_not(
                                 stack, [&](const Frame& frame) { return IsGlue(frame, kernel); }));
  const auto main = std::ranges::find(stack, "main", &Frame::function);
  if (main != stack.end()) stack.erase(main + 1, stack.end());
  stack.erase(std::ranges::find_if(stack, CallsTests), stack.end());
  while (stack.size() > 1 && IsStartUp(stack.back())) stack.pop_back();
}

}  // namespace

Symbolizer::Symbolizer() = default;
Symbolizer::Symbolizer(Symbolizer&& other) noexcept = default;
Symbolizer::~Symbolizer() = default;

const report::Stack& Symbolizer::FramesAt(const std::string& module, uint64_t offset) {
  const auto [entry, is_new] = known_.try_emplace({module, offset});
  report::Stack& frames = entry->second;
  if (!is_new) return frames;
  if (!llvm_) {
    llvm::symbolize::LLVMSymbolizer::Options options;
    options.Demangle = false;
    llvm_ = std::make_unique<llvm::symbolize::LLVMSymbolizer>(options);
  }
  auto inlined =
      llvm_->symbolizeInlinedCode(module, {offset, llvm::object::SectionedAddress::UndefSection});
  for (uint32_t i = 0; inlined && i < inlined->getNumberOfFrames(); ++i) {
    const llvm::DILineInfo& info = inlined->getFrame(i);
    const std::string file = info.Line == 0 ? "" : NormalPath(Known(info.FileName));
    frames.push_back({Known(info.FunctionName), file, info.Line, info.Column, module, offset});
  }
  if (!inlined) llvm::consumeError(inlined.takeError());
  if (frames.empty()) frames.push_back({.module = module, .offset = offset});
  return frames;
}

report::Stack Symbolizer::Symbolize(const HostStack& addresses,
                                    const std::vector<companion::LoadedObject>& objects,
                                    const std::string& kernel) {
  report::Stack stack;
  for (const uint64_t return_address : addresses) {
    const uint64_t call = return_address - 1;
    const auto object = std::find_if(objects.rbegin(), objects.rend(), [&](const auto& loaded) {
      return loaded.begin <= call && call < loaded.end;
    });
    if (object == objects.rend() || object->is_runtime) continue;
    const report::Stack& frames = FramesAt(object->path, call - object->bias);
    stack.insert(stack.end(), frames.begin(), frames.end());
  }
  Tidy(stack, kernel);
  return stack;
}

std::string NormalPath(const std::string& path) {
  llvm::SmallString<256> normal(path);
  llvm::sys::path::remove_dots(normal, /*remove_dot_dot=*/true);
  // Reproducible builds, Bazel's among them, give this as the folder that they compile in.
  llvm::StringRef result = normal;
  result.consume_front("/proc/self/cwd/");
  return result.str();
}

}  // namespace devsan
