#include "launcher/naming.h"

#include <algorithm>
#include <utility>

namespace devsan {
namespace {

// A kernel's file may be relative to a folder that only the host's debug information names.
std::string Resolve(const std::string& path, const report::Stack& host_stack) {
  if (path.empty() || path.starts_with('/')) return path;
  const auto same = std::ranges::find_if(
      host_stack, [&](const report::Frame& frame) { return frame.file.ends_with("/" + path); });
  return same == host_stack.end() ? path : same->file;
}

report::Site ToSite(const Naming& naming, const Access& access, const report::Stack& host_stack) {
  report::Site site{.type = access.type,
                    .space = access.space,
                    .size = access.size,
                    .address = access.address,
                    .kernel = access.kernel,
                    .thread = access.thread,
                    .block = access.block,
                    .mask = access.mask,
                    .threads = access.threads,
                    .call = access.call,
                    .argument = access.argument,
                    .stream = access.stream};
  report::Stack on_host = naming.stack(access.host_stack, access.kernel);
  if (!site.OnDevice()) {
    site.stack = on_host.empty() ? host_stack : on_host;
    return site;
  }
  const auto in_kernel = [&](const std::vector<SourceFrame>& frames) {
    report::Stack stack;
    for (const SourceFrame& given : frames) {
      const SourceFrame frame = naming.place(given);
      stack.push_back({.function = frame.function,
                       .file = Resolve(frame.file, host_stack),
                       .line = frame.line,
                       .column = frame.column});
    }
    return stack;
  };
  site.launched_at = std::move(on_host);
  site.stack = in_kernel(access.stack);
  site.barrier_above = in_kernel(access.barrier_above);
  site.barrier_below = in_kernel(access.barrier_below);
  return site;
}

}  // namespace

report::Bug Naming::ToBug(const Finding& finding) const {
  report::Bug bug{.kind = finding.kind,
                  .severity = finding.severity,
                  .cause = finding.cause,
                  .count = finding.count,
                  .kernel = finding.kernel,
                  .grid = finding.grid,
                  .block = finding.block,
                  .faulty_blocks = {finding.faulty_blocks.begin(), finding.faulty_blocks.end()},
                  .call = finding.call,
                  .text = finding.text,
                  .status = finding.status,
                  .host_stack = stack(finding.host_stack, finding.kernel),
                  .process_id = process_id,
                  .host_thread_id = finding.host_thread.id,
                  .host_thread_name = finding.host_thread.name,
                  .ranges = finding.host_thread.ranges,
                  .in_hip = uses_hip};
  for (const Access& access : finding.accesses)
    bug.sites.push_back(ToSite(*this, access, bug.host_stack));
  if (const auto& object = finding.object) {
    bug.object = {object->kind,
                  object->name,
                  object->begin,
                  object->size,
                  object->freed,
                  stack(object->allocated_at, ""),
                  stack(object->freed_at, "")};
  }
  if (bug.kind == FindingKind::kLeak && bug.object) {
    bug.leaked_bytes = bug.object->size;
    if (bug.host_stack.empty()) bug.host_stack = bug.object->allocated_at;
  }
  if (rank) bug.ranks.insert(*rank);
  return bug;
}

report::Remark Naming::ToRemark(const Notice& notice) const {
  report::Remark remark{.kind = notice.kind,
                        .text = notice.text,
                        .kernel = notice.kernel,
                        .count = notice.count,
                        .host_stack = stack(notice.host_stack, notice.kernel)};
  for (const Access& place : notice.places)
    remark.places.push_back(ToSite(*this, place, remark.host_stack));
  return remark;
}

}  // namespace devsan
