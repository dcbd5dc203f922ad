#include "reporters/wording/fixes.h"

#include "findings/catalog.h"
#include "reporters/wording/python.h"

namespace devsan::report {
namespace {

std::string_view HelpOf(const CatalogEntry& entry, const Bug& bug) {
  return bug.in_hip && !entry.hip_help.empty() ? entry.hip_help : entry.help;
}

std::string_view FixForOverrun(const Site& site, const Object& object) {
  if (!site.OnDevice()) return "check the size in bytes that the call is given, and its offset";
  if (StartsBefore(site, object)) {
    return "the index is negative: guard the first element, and look for integer overflow";
  }
  if (object.kind == ObjectKind::kDynamicShared) {
    return "the launch's third argument is a size in bytes: pass the count times sizeof(element)";
  }
  if (site.address - object.begin < object.size) {
    return "the last wide access does not fit: handle the tail with narrower accesses";
  }
  if (site.space == Space::kShared || site.space == Space::kLocal) {
    return "check the index against the array's length, and that length against the block size";
  }
  return "guard the access with a test of the index, or allocate enough bytes for it";
}

}  // namespace

std::string_view LikelyFix(const Bug& bug) {
  if (const std::string_view fix = FixInScript(bug); !fix.empty()) return fix;
  if (bug.cause != Cause::kNone) return HelpOf(EntryOf(bug.cause), bug);
  if (bug.kind == FindingKind::kOutOfBounds && !bug.sites.empty() && bug.object) {
    return FixForOverrun(bug.sites.front(), *bug.object);
  }
  if (bug.kind == FindingKind::kUninitializedRead && !bug.sites.empty()) {
    if (bug.sites.front().space == Space::kShared) {
      return "shared memory starts undefined in every block: write each element before it is read";
    }
    if (bug.sites.front().space == Space::kLocal) return "give the variable an initial value";
  }
  return HelpOf(EntryOf(bug.kind), bug);
}

}  // namespace devsan::report
