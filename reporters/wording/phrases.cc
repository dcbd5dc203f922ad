#include "reporters/wording/phrases.h"

#include <iterator>
#include <vector>

#include "findings/vocabulary.h"
#include "reporters/wording/python.h"
#include "support/text.h"

namespace devsan::report {
namespace {

// With one decimal, in the largest of `units` that leaves at least one. Each is `step` times the
// last.
std::string Scaled(uint64_t value, uint64_t step, std::initializer_list<std::string_view> units) {
  uint64_t unit = 1;
  const std::string_view* name = units.begin();
  for (; name + 1 != units.end() && value / unit >= step; ++name) unit *= step;
  if (unit == 1) return Concat(value, ' ', *name);
  return Concat(value / unit, '.', value % unit * 10 / unit, ' ', *name);
}

std::string RangePhrase(const Range& range, const Style& style) {
  std::string text =
      range.is_function ? DisplayName(range.text, style.demangle) : Concat('"', range.text, '"');
  if (range.channel.empty() && range.metadata.empty()) return text;
  const bool has_both = !range.channel.empty() && !range.metadata.empty();
  return Concat(text, " [", range.channel, has_both ? ": " : "", range.metadata, ']');
}

std::string_view Noun(const Object& object) {
  if (const std::string_view noun = FrameworkNoun(object); !noun.empty()) return noun;
  switch (object.kind) {
    case ObjectKind::kDeviceAllocation:
      return "allocation";
    case ObjectKind::kPinnedAllocation:
      return "pinned allocation";
    case ObjectKind::kManagedAllocation:
      return "managed allocation";
    case ObjectKind::kRegisteredHostMemory:
      return "registered host buffer";
    case ObjectKind::kPoolPiece:
      return "pool allocation";
    case ObjectKind::kDeviceVariable:
      return "__device__ variable";
    case ObjectKind::kConstantVariable:
      return "__constant__ variable";
    case ObjectKind::kSharedVariable:
      return "__shared__ variable";
    case ObjectKind::kDynamicShared:
      return "dynamic shared memory";
    case ObjectKind::kLocalArray:
      return "local variable";
    case ObjectKind::kParameters:
      return "kernel parameters";
    case ObjectKind::kMemberArray:
      return "array member";
  }
  return "object";
}

// Which element the access aims at, if the object divides into elements of its size.
std::string ElementPhrase(const Site& site, const Object& object) {
  const auto offset = static_cast<int64_t>(site.address - object.begin);
  const auto size = static_cast<int64_t>(site.size);
  if (object.freed && object.size == 0) return "";
  // Compilers join the accesses of array code, so only a narrow one is sure to be an element's.
  if (!FrameworkNoun(object).empty() && site.size > sizeof(float)) return "";
  if (!site.OnDevice() || size <= 0 || offset % size != 0 || object.size % site.size != 0)
    return "";
  return Concat(" (index ", offset / size, " of ", object.size / site.size, ')');
}

std::string PositionPhrase(const Site& site, const Object& object, const Style& style) {
  if (object.freed && object.size == 0) return "is in memory that was freed long ago";
  const std::string name = ObjectPhrase(object, style);
  if (StartsBefore(site, object)) {
    return Concat("is ", Plural(object.begin - site.address, "byte"), " before the start of ",
                  name);
  }
  const uint64_t offset = site.address - object.begin;
  if (offset >= object.size) {
    return Concat("is ", Plural(offset - object.size, "byte"), " past the end of ", name);
  }
  std::string text = Concat("is at offset ", offset, " of ", name);
  const uint64_t room = object.size - offset;
  if (site.size > room) {
    Append(text, ", so the ", NameOf(site.type), " runs ", Plural(site.size - room, "byte"),
           " past its end");
  }
  return text;
}

}  // namespace

std::string Coordinates(const Dim3& index) { return Concat('(', Join(index, ","), ')'); }

std::string LaunchShape(const Bug& bug) {
  return Concat("<<<", ShapePhrase(bug.grid), ", ", ShapePhrase(bug.block), ">>>");
}

std::string ShapePhrase(const Dim3& size) {
  if (size[2] != 1) return Coordinates(size);
  return size[1] == 1 ? Concat(size[0]) : Concat('(', size[0], ',', size[1], ')');
}

std::string SizePhrase(uint64_t bytes) {
  return Scaled(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string TimePhrase(uint64_t nanoseconds) {
  return Scaled(nanoseconds, 1000, {"ns", "µs", "ms", "s"});
}

std::string_view DirectionPhrase(trace::Direction direction) {
  switch (direction) {
    case trace::Direction::kHostToDevice:
      return "host to device";
    case trace::Direction::kDeviceToHost:
      return "device to host";
    case trace::Direction::kDeviceToDevice:
      return "device to device";
    case trace::Direction::kHostToHost:
      return "host to host";
    case trace::Direction::kFill:
      return "memset";
    default:
      return "other";
  }
}

std::string HostPhrase(const Bug& bug, const Style& style) {
  if (bug.host_thread_id == 0) return "";
  std::string text =
      bug.host_thread_id == bug.process_id ? "main thread" : Concat("thread ", bug.host_thread_id);
  if (!bug.host_thread_name.empty()) Append(text, " \"", bug.host_thread_name, '"');
  for (const Range& range : bug.ranges)
    Append(text, &range == bug.ranges.data() ? ", in " : " > ", RangePhrase(range, style));
  return text;
}

std::string RankList(const std::set<uint32_t>& ranks) {
  std::vector<std::string> runs;
  for (auto first = ranks.begin(); first != ranks.end();) {
    auto last = first;
    while (std::next(last) != ranks.end() && *std::next(last) == *last + 1) ++last;
    runs.push_back(first == last ? Concat(*first) : Concat(*first, '-', *last));
    first = std::next(last);
  }
  return Concat(ranks.size() == 1 ? "rank " : "ranks ", Join(runs, ", "));
}

std::string AccessPhrase(const Site& site) {
  const std::string_view noun =
      site.type == AccessType::kAtomic ? "atomic access" : NameOf(site.type);
  return site.size == 0 ? Concat(noun) : Concat(noun, " of ", Plural(site.size, "byte"));
}

std::string ThreadPhrase(const Site& site) {
  return Concat("thread ", Coordinates(site.thread), " of block ", Coordinates(site.block));
}

std::string StreamPhrase(const Site& site) {
  return site.stream == 0 ? "the default stream" : Concat("stream ", site.stream);
}

std::string AgentPhrase(const Site& site, const Style& style) {
  if (site.OnDevice()) return "in kernel " + DisplayName(site.kernel, style.demangle);
  if (!site.argument.empty()) return Concat("in argument ", site.argument, " of ", site.call);
  return site.call.empty() ? "by host code" : "by " + site.call;
}

std::string ObjectPhrase(const Object& object, const Style& style) {
  std::string text =
      Concat("the ", object.freed ? "freed " : "", object.size, "-byte ", Noun(object));
  switch (object.kind) {
    case ObjectKind::kDeviceVariable:
    case ObjectKind::kConstantVariable:
    case ObjectKind::kSharedVariable:
    case ObjectKind::kLocalArray:
    case ObjectKind::kMemberArray:
      return object.name.empty() ? text
                                 : Concat(text, ' ', DisplayName(object.name, style.demangle));
    case ObjectKind::kDynamicShared:
    case ObjectKind::kParameters:
      return text;
    default:
      return Concat(text, " at ", Hex(object.begin));
  }
}

std::string AddressPhrase(const Site& site, const Object* object, const Style& style) {
  const bool names_space = site.OnDevice() && site.space != Space::kGeneric;
  const bool is_negative = site.space == Space::kShared && static_cast<int64_t>(site.address) < 0;
  std::string address = Concat(names_space ? Concat(NameOf(site.space), ' ') : "", "address ",
                               is_negative ? "-" + Hex(-site.address) : Hex(site.address));
  if (object == nullptr) return address;
  return Concat(address, ' ', PositionPhrase(site, *object, style), ElementPhrase(site, *object));
}

}  // namespace devsan::report
