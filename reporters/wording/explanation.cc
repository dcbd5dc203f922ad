#include "reporters/wording/explanation.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "findings/catalog.h"
#include "findings/vocabulary.h"
#include "reporters/stacks.h"
#include "reporters/wording/fixes.h"
#include "reporters/wording/phrases.h"
#include "reporters/wording/python.h"
#include "support/text.h"

namespace devsan::report {
namespace {

std::string WhoIsHere(const Site& site, std::string_view one_does, std::string_view many_do) {
  if (site.threads <= 1) return Concat(ThreadPhrase(site), ' ', one_does, " here");
  return Concat(site.threads, " threads ", many_do, " here, such as ", ThreadPhrase(site));
}

bool OnOneLine(const Site& one, const Site& other) {
  const Frame* first = BlamedFrame(one.stack);
  const Frame* second = BlamedFrame(other.stack);
  return first == nullptr || second == nullptr ||
         (first->file == second->file && first->line == second->line);
}

std::string_view SentenceOf(const Bug& bug) {
  const CatalogEntry& cause = EntryOf(bug.cause);
  return cause.kind == bug.kind && !cause.sentence.empty() ? cause.sentence
                                                           : EntryOf(bug.kind).sentence;
}

class BugExplainer {
 public:
  BugExplainer(const Bug& bug, const Style& style) : bug_(bug), style_(style) {}

  Explanation Run() && {
    result_.headline = {Headline(), BlamedStack(bug_), {}};
    if (!bug_.sites.empty()) DescribeSites();
    DescribeExtent();
    DescribeObject();
    DescribeLaunches();
    result_.host = HostPhrase(bug_, style_);
    result_.help.emplace_back(LikelyFix(bug_));
    SuggestFlags();
    return std::move(result_);
  }

 private:
  const Object* FaultyObject() const { return bug_.object ? &*bug_.object : nullptr; }
  void Detail(std::string text) { result_.headline.details.push_back(std::move(text)); }
  void Note(std::string text, const Stack& stack) {
    if (!stack.empty()) result_.notes.push_back({std::move(text), stack, {}});
  }

  std::string Where() const {
    if (!bug_.sites.empty()) return " " + AgentPhrase(bug_.sites.front(), style_);
    if (!bug_.kernel.empty()) return " in kernel " + DisplayName(bug_.kernel, style_.demangle);
    return bug_.call.empty() ? "" : " by " + bug_.call;
  }

  std::string Access() const {
    return bug_.sites.empty() ? "access" : AccessPhrase(bug_.sites.front());
  }

  // What stands for {name} in a sentence of the catalog.
  std::string Part(std::string_view name) const {
    if (name == "access") return Access();
    if (name == "an access") return "a " + RacingAccess();
    if (name == "where") return Where();
    if (name == "in kernel") return bug_.kernel.empty() ? "" : Where();
    if (name == "call") return bug_.call;
    if (name == "free") return bug_.call.empty() ? "free" : bug_.call;
    if (name == "launch") {
      return bug_.kernel.empty() ? bug_.call
                                 : "launch of kernel " + DisplayName(bug_.kernel, style_.demangle);
    }
    if (name == "bytes") return Plural(bug_.leaked_bytes, "byte");
    if (name == "allocations") return Plural(bug_.count, "allocation");
    if (name == "text") return bug_.text;
    if (name == ": text") return bug_.text.empty() ? "" : ": " + bug_.text;
    return Concat('{', name, '}');
  }

  std::string Headline() const {
    std::string text;
    std::string_view rest = SentenceOf(bug_);
    for (size_t open = rest.find('{'); open != std::string_view::npos; open = rest.find('{')) {
      const size_t close = rest.find('}');
      Append(text, rest.substr(0, open), Part(rest.substr(open + 1, close - open - 1)));
      rest.remove_prefix(close + 1);
    }
    return Concat(text, rest);
  }

  // Reads well after "a".
  std::string RacingAccess() const {
    if (bug_.sites.empty()) return "memory access";
    const Site& site = bug_.sites.front();
    return site.type == AccessType::kAtomic ? Concat(site.size, "-byte atomic access") : Access();
  }

  // What this thread or call did, apart from the access itself.
  std::string Who(const Site& site) const {
    if (site.type == AccessType::kWait && bug_.kind != FindingKind::kInvalidWarpMask) {
      return WhoIsHere(site, "waits", "wait");
    }
    std::vector<std::string> parts;
    if (LanguageOf(bug_, site) == KernelLanguage::kTriton) {
      parts.push_back(
          Concat("by thread ", site.thread[0], " of program ", Coordinates(site.block)));
    } else if (site.OnDevice()) {
      parts.push_back("by " + ThreadPhrase(site));
    }
    if (bug_.kind == FindingKind::kStreamRace && (site.OnDevice() || !site.call.empty())) {
      parts.push_back("on " + StreamPhrase(site));
    }
    if (bug_.kind == FindingKind::kInvalidWarpMask) {
      const Dim3& at = site.thread;
      const uint32_t lane = (at[0] + bug_.block[0] * (at[1] + bug_.block[1] * at[2])) % 32;
      parts.push_back(Concat("which is lane ", lane, " and passes mask ", Hex(site.mask)));
    }
    return Join(parts, ", ");
  }

  bool ShowsAddress(const Site& site) const {
    if (bug_.kind == FindingKind::kLeak || bug_.cause == Cause::kStackOverflow) return false;
    // Of a value that has passed through memory, only the site of its first read is known.
    if (bug_.kind == FindingKind::kUninitializedRead && site.address == 0 && !bug_.object)
      return false;
    return site.type <= AccessType::kFree && (site.address != 0 || site.size != 0);
  }

  void DescribeAddress(const Site& site) {
    const bool is_wild = bug_.cause == Cause::kWildPointer && !bug_.object;
    Detail(AddressPhrase(site, FaultyObject(), style_) + (is_wild ? " lies in no allocation" : ""));
    const uint64_t excess = site.size == 0 ? 0 : site.address % site.size;
    if (bug_.kind == FindingKind::kMisalignedAccess && excess != 0) {
      Detail(Concat("the address is ", Plural(excess, "byte"), " past a multiple of ", site.size));
    }
  }

  Passage OtherSite(const Site& site) const {
    const std::string who = Who(site);
    if (site.type == AccessType::kWait) return {who, site.stack, {}};
    if (site.type == AccessType::kUse) return {"the value is used here", site.stack, {}};
    const bool same_kernel = bug_.kind != FindingKind::kStreamRace && site.OnDevice();
    const std::string what = Concat("conflicts with this ", AccessPhrase(site),
                                    same_kernel ? "" : " " + AgentPhrase(site, style_));
    Passage passage{what, site.stack, {}};
    if (!who.empty()) passage.details.push_back(who);
    return passage;
  }

  void DescribeSites() {
    const Site& blamed = bug_.sites.front();
    if (const std::string who = Who(blamed); !who.empty()) Detail(who);
    if (ShowsAddress(blamed)) DescribeAddress(blamed);
    for (const Site& site : std::span(bug_.sites).subspan(1)) {
      if (site.type == AccessType::kUse && OnOneLine(site, blamed)) continue;
      result_.notes.push_back(OtherSite(site));
    }
  }

  void DescribeExtent() {
    const bool text_is_shown = SentenceOf(bug_).find("text}") != std::string_view::npos;
    if (!text_is_shown && !bug_.text.empty()) Detail(bug_.text);
    std::vector<std::string> parts;
    if (bug_.count > 1 && bug_.kind != FindingKind::kLeak) {
      parts.push_back(Concat(bug_.count, " times"));
    }
    if (!bug_.ranks.empty()) parts.push_back("on " + RankList(bug_.ranks));
    if (!parts.empty()) Detail("seen " + Join(parts, " "));
  }

  void DescribeObject() {
    if (!bug_.object) return;
    const Object& object = *bug_.object;
    if (bug_.kind == FindingKind::kLeak) {
      Detail(Concat(bug_.count > 1 ? "such as " : "", ObjectPhrase(object, style_),
                    object.name.empty() ? "" : ", made by ", object.name));
      return;
    }
    if (const std::string_view noun = FrameworkNoun(object); !noun.empty()) {
      Note(Concat("the ", noun, " was freed here"), object.freed_at);
      Note(Concat("the ", noun, " was made here"), object.allocated_at);
      return;
    }
    Note("freed here", object.freed_at);
    Note(Concat("allocated here", object.name.empty() ? "" : " by ", object.name),
         object.allocated_at);
  }

  // In the terms in which the launch was written.
  std::string Shape() const {
    if (!IsInScript(bug_)) return LaunchShape(bug_);
    const bool counts_warps =
        !bug_.sites.empty() && LanguageOf(bug_, bug_.sites.front()) == KernelLanguage::kTriton;
    return Concat(
        "grid ", ShapePhrase(bug_.grid), " and ",
        counts_warps ? Plural(bug_.block[0] / 32, "warp") : "block " + ShapePhrase(bug_.block));
  }

  void DescribeLaunches() {
    if (bug_.kind == FindingKind::kStreamRace) {
      for (const Site& site : bug_.sites) {
        if (!site.OnDevice()) continue;
        const bool is_blamed = &site == &bug_.sites.front();
        Note(Concat(DisplayName(site.kernel, style_.demangle), " was launched here on ",
                    StreamPhrase(site)),
             is_blamed && site.launched_at.empty() ? bug_.host_stack : site.launched_at);
      }
    } else if (bug_.kind == FindingKind::kApiError) {
      if (bug_.grid != Dim3{} || bug_.block != Dim3{}) Detail("launched with " + Shape());
    } else if (!bug_.kernel.empty() && !bug_.sites.empty()) {
      Note(Concat("launched here with ", Shape()), bug_.host_stack);
    }
  }

  void SuggestFlags() {
    const auto lacks_lines = [](const Stack& stack) {
      return std::ranges::none_of(
          stack, [](const Frame& frame) { return frame.HasLine() && !IsSystemFrame(frame); });
    };
    const bool kernel_lacks =
        !bug_.sites.empty() && bug_.sites.front().OnDevice() && lacks_lines(BlamedStack(bug_));
    const bool host_lacks = !bug_.host_stack.empty() && lacks_lines(bug_.host_stack);
    if (kernel_lacks) {
      result_.help.push_back(Concat("for source lines, compile with -lineinfo",
                                    host_lacks ? " -g" : "",
                                    " (nvcc) or -gline-tables-only (clang)"));
    } else if (host_lacks) {
      result_.help.emplace_back("for the host's source lines, compile with -g");
    }
  }

  const Bug& bug_;
  const Style& style_;
  Explanation result_;
};

std::string RemarkSubject(const Remark& remark, const Style& style) {
  const std::string kernel =
      remark.kernel.empty() ? "a kernel" : "kernel " + DisplayName(remark.kernel, style.demangle);
  switch (remark.kind) {
    case NoticeKind::kUnsupportedLaunch:
    case NoticeKind::kUncheckedLaunch:
      return kernel + " could not be checked: ";
    case NoticeKind::kLostRecords:
      return Concat("lost ", Plural(remark.count, "record"), remark.text.empty() ? "" : ": ");
    default:
      return remark.kernel.empty() ? "" : Concat("in ", kernel, ": ");
  }
}

}  // namespace

Explanation Explain(const Bug& bug, const Style& style) { return BugExplainer(bug, style).Run(); }

Explanation Explain(const Remark& remark, const Style& style) {
  Explanation result{
      .headline = {RemarkSubject(remark, style) + remark.text, BlamedStack(remark), {}}};
  if (remark.count > 1 && remark.kind != NoticeKind::kLostRecords) {
    result.headline.details.push_back(Concat("seen ", remark.count, " times"));
  }
  for (const Site& place : remark.places) {
    const bool was_stopped =
        remark.kind == NoticeKind::kKernelTimeout || remark.kind == NoticeKind::kInterruptedLaunch;
    result.notes.push_back(
        {was_stopped ? WhoIsHere(place, "was", "were") : "at this place in the kernel",
         place.stack,
         {}});
  }
  return result;
}

std::string Message(const Explanation& explanation) {
  const Passage& headline = explanation.headline;
  return headline.details.empty() ? headline.text
                                  : Concat(headline.text, "; ", Join(headline.details, "; "));
}

}  // namespace devsan::report
