#include "reporters/stacks.h"

#include <algorithm>
#include <array>

#include "reporters/frameworks.h"
#include "support/text.h"

namespace devsan::report {

bool IsScriptFrame(const Frame& frame) { return frame.module.starts_with("<python"); }

bool IsSystemFrame(const Frame& frame) {
  static constexpr auto kLibraries = std::to_array<std::string_view>(
      {"libc.so", "libc-", "libm.so", "libm-", "libpthread", "libdl.", "libdl-", "librt.", "librt-",
       "libstdc++", "libc++", "libgcc_s", "libgomp", "libasan", "libtsan", "ld-linux", "ld-2."});
  return std::ranges::any_of(kLibraries, [&](std::string_view library) {
    return BaseName(frame.module).starts_with(library);
  });
}

bool IsUserFrame(const Frame& frame) {
  static constexpr std::array<std::string_view, 18> kToolchainPathParts = {
      "/usr/include/",    "/usr/local/cuda",
      "/include/c++/",    "/lib/clang/",
      "/lib/gcc/",        "/targets/x86_64-linux/",
      "/include/cccl/",   "/include/crt/",
      "/include/cub/",    "/include/thrust/",
      "/include/cuda/",   "/include/cooperative_groups",
      "/include/devsan/", "/cuda/include/",
      "/include/hip/",    "/include/cuda_runtime.h",
      "/include/sm_",     "/include/device_atomic_functions."};
  return frame.HasLine() && !IsSystemFrame(frame) && !IsFrameworkFile(frame.file) &&
         std::ranges::none_of(kToolchainPathParts, [&](std::string_view part) {
           return frame.file.find(part) != std::string::npos;
         });
}

const Frame* BlamedFrame(const Stack& stack) {
  if (stack.empty()) return nullptr;
  auto frame = std::ranges::find_if(stack, IsUserFrame);
  if (frame == stack.end()) {
    frame = std::ranges::find_if(
        stack, [](const Frame& other) { return other.HasLine() && !IsSystemFrame(other); });
  }
  if (frame == stack.end()) frame = std::ranges::find_if_not(stack, IsSystemFrame);
  return frame == stack.end() ? &stack.front() : &*frame;
}

const Stack& BlamedStack(const Bug& bug) {
  if (bug.kind == FindingKind::kLeak && bug.object) return bug.object->allocated_at;
  if (bug.sites.empty()) return bug.host_stack;
  const Site& site = bug.sites.front();
  return site.stack.empty() && !site.OnDevice() ? bug.host_stack : site.stack;
}

const Stack& BlamedStack(const Remark& remark) {
  return remark.host_stack.empty() && !remark.places.empty() ? remark.places.front().stack
                                                             : remark.host_stack;
}

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string DisplayPath(const std::string& path, const Style& style) {
  if (style.strip_paths) return std::string(BaseName(path));
  const std::string base = style.base_folder + "/";
  return base.size() > 1 && path.starts_with(base) ? path.substr(base.size()) : path;
}

std::string DisplayLocation(const Frame& frame, const Style& style) {
  if (frame.HasLine()) {
    std::string text = Concat(DisplayPath(frame.file, style), ':', frame.line);
    if (frame.column != 0) Append(text, ':', frame.column);
    return text;
  }
  return frame.module.empty() ? "" : Concat(BaseName(frame.module), '+', Hex(frame.offset));
}

std::string DisplayFrame(const Frame& frame, const Style& style) {
  std::string location = DisplayLocation(frame, style);
  if (frame.function.empty() && !location.empty()) return location;
  const std::string name = DisplayName(frame.function, style.demangle);
  return location.empty() ? name : Concat(name, " at ", location);
}

}  // namespace devsan::report
