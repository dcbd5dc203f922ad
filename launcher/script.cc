#include "launcher/script.h"

#include <fcntl.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <string_view>
#include <utility>

#include "reporters/frameworks.h"
#include "runtime/companion/protocol.h"
#include "support/file.h"
#include "support/kept_source.h"

namespace devsan {
namespace {

constexpr size_t kMaxShownFrames = 48;

// Empty for a pipe or a terminal, as with `python /dev/stdin`.
std::string TextOf(const std::string& path) {
  return File(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)).ReadAll();
}

}  // namespace

void Script::Add(const SourceFrame& frame, const std::string& normal_path) {
  // An environment may be made of links, so either path may be the one that tells.
  frames_.push_back({
      .frame = {frame.function, normal_path, frame.line, frame.column, report::kScriptModule},
      .is_framework = report::IsFrameworkFile(frame.file) || report::IsFrameworkFile(normal_path),
      .is_runner = report::IsRunnerFile(frame.file),
  });
}

report::Stack Script::FramesOf(const HostStack& words) const {
  report::Stack users;
  report::Stack all;
  bool caller_is_framework = false;
  for (const uint64_t word : words | std::views::reverse) {
    const uint64_t index = word - companion::ScriptFrames::kFirstWord;
    if (index >= frames_.size()) continue;
    const KnownFrame& known = frames_[index];
    if (!known.frame.HasLine()) continue;
    // Frameworks make functions of strings, such as the launchers of torch.compile.
    const bool is_framework =
        known.is_framework || (known.frame.file == "<string>" && caller_is_framework);
    if (known.is_runner) users.clear();
    if (!is_framework) users.push_back(known.frame);
    if (is_framework && !users.empty() && users.back().module == report::kScriptModule)
      users.back().module = report::ModuleOfCaller(known.frame.file);
    all.push_back(known.frame);
    caller_is_framework = is_framework;
  }
  report::Stack& stack = users.empty() ? all : users;
  std::ranges::reverse(stack);
  for (report::Frame& caller : stack | std::views::drop(1)) caller.module = report::kScriptModule;
  stack.resize(std::min(stack.size(), kMaxShownFrames));
  return std::move(stack);
}

std::optional<Quotation> Script::FindQuotation(const std::string& kept_file) const {
  const std::string source = TextOf(kept_file);
  std::set<std::string_view> searched;
  for (const KnownFrame& known : frames_ | std::views::reverse) {
    const std::string& file = known.frame.file;
    if (known.is_framework || !searched.insert(file).second) continue;
    if (std::optional<Quotation> found = Quotation::Find(source, file, TextOf(file))) return found;
  }
  return std::nullopt;
}

void Script::Relocate(SourceFrame& frame) {
  if (KeptSourceName(frame.file).empty() || report::IsFrameworkFile(frame.file)) return;
  const auto [entry, is_new] = quotations_.try_emplace(frame.file);
  if (is_new) entry->second = FindQuotation(frame.file);
  if (const std::optional<Quotation>& quotation = entry->second) quotation->Relocate(frame);
}

}  // namespace devsan
