#include "launcher/symbolizer.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/DebugInfo/Symbolize/Symbolize.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>

#include "reporters/frameworks.h"
#include "reporters/stacks.h"

namespace devsan {
namespace {

using report::Frame;

std::string Known(const std::string& text) {
  return text == llvm::DILineInfo::BadString ? "" : text;
}

// Whether the frame is in CUDA's or HIP's C++ overloads of the API, or in nvcc's helpers for a
// launch.
bool IsApiGlue(const Frame& frame, const std::string& name) {
  const size_t prefix = name.starts_with("cuda") ? 4 : name.starts_with("hip") ? 3 : 0;
  const bool looks_like_api = prefix != 0 && std::isupper(name[prefix]) != 0;
  return (looks_like_api && !frame.HasLine()) || name.starts_with("__cudaLaunch") ||
         name.find("__device_stub__Z") != std::string::npos ||
         name.find("__wrapper__device_stub_") != std::string::npos ||
         report::BaseName(frame.file) == "cuda_runtime.h" ||
         report::BaseName(frame.file) == "hip_runtime_api.h";
}

// Whether the frame is the host function that the compiler made for the kernel. It has a stub's
// name or the kernel's own, which line tables give without its namespaces.
bool IsKernelStub(const Frame& frame, const std::string& name, const std::string& kernel) {
  if (name.find("__device_stub_") != std::string::npos) return true;
  if (kernel.empty()) return false;
  const std::string kernel_name = Demangle(kernel, DemangleMode::kSimple);
  const size_t arguments = name.find('<');
  if (frame.function.starts_with("_Z") || arguments == std::string::npos)
    return name == kernel_name;
  return ("::" + kernel_name).ends_with("::" + name.substr(0, arguments));
}

// How many frames stand between the runtime and the user's line.
size_t CountGlue(const report::Stack& stack, const std::string& kernel) {
  for (size_t i = 0; i < stack.size(); ++i) {
    const std::string name = Demangle(stack[i].function, DemangleMode::kSimple);
    // There is one stub: a further frame with the kernel's name is the user's wrapper.
    if (!IsApiGlue(stack[i], name)) return IsKernelStub(stack[i], name, kernel) ? i + 1 : i;
  }
  return stack.size();
}

bool IsStartUp(const Frame& frame) {
  if (report::IsSystemFrame(frame) || (frame.HasLine() && !report::IsUserFrame(frame))) return true;
  const std::string name = Demangle(frame.function, DemangleMode::kSimple);
  return name == "_start" || name.starts_with("std::") || name == "execute_native_thread_routine";
}

// GoogleTest's own frames, from the one that calls a test's body, say nothing about the test.
bool CallsTests(const Frame& frame) {
  return frame.function.starts_with("_ZN7testing8internal") &&
         frame.function.find("ExceptionsInMethod") != std::string::npos;
}

// What a framework's headers put between a script and the function of an extension.
bool IsBinding(const Frame& frame) {
  const std::string name = Demangle(frame.function, DemangleMode::kSimple);
  return IsStartUp(frame) ||
         std::ranges::any_of(std::array{"c10::", "torch::", "pybind11::", "nanobind::"},
                             [&](const char* scope) { return name.starts_with(scope); });
}

void Tidy(report::Stack& stack, const std::string& kernel) {
  stack.erase(stack.begin(), stack.begin() + CountGlue(stack, kernel));
  const auto main = std::ranges::find(stack, "main", &Frame::function);
  if (main != stack.end()) stack.erase(main + 1, stack.end());
  stack.erase(std::ranges::find_if(stack, CallsTests), stack.end());
  while (stack.size() > 1 && IsStartUp(stack.back())) stack.pop_back();
}

}  // namespace

Symbolizer::Symbolizer() = default;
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
                                    const Script& script, const std::string& kernel) {
  const report::Stack in_script = script.FramesOf(addresses);
  report::Stack stack;
  for (const uint64_t return_address : addresses) {
    const uint64_t call = return_address - 1;
    const auto object = std::find_if(objects.rbegin(), objects.rend(), [&](const auto& loaded) {
      return loaded.begin <= call && call < loaded.end;
    });
    if (object == objects.rend() || object->is_runtime) continue;
    if (!in_script.empty() && report::IsFrameworkFile(object->path)) continue;
    const report::Stack& frames = FramesAt(object->path, call - object->bias);
    stack.insert(stack.end(), frames.begin(), frames.end());
  }
  Tidy(stack, kernel);
  while (!in_script.empty() && !stack.empty() && IsBinding(stack.back())) stack.pop_back();
  stack.insert(stack.end(), in_script.begin(), in_script.end());
  return stack;
}

const std::string& Symbolizer::NormalPath(const std::string& path) {
  const auto [entry, is_new] = normal_paths_.try_emplace(path);
  if (!is_new) return entry->second;
  llvm::StringRef given = path;
  // Reproducible builds give this as the folder that they compile in.
  given.consume_front("/proc/self/cwd/");
  llvm::SmallString<256> normal;
  if (!given.starts_with('/') || llvm::sys::fs::real_path(given, normal)) {
    normal = given;
    llvm::sys::path::remove_dots(normal, /*remove_dot_dot=*/true);
  }
  return entry->second = normal.str();
}

}  // namespace devsan
