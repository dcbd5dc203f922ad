#include "reporters/pictures.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "reporters/escaping.h"
#include "reporters/phrases.h"
#include "reporters/stacks.h"
#include "runtime/support/text.h"

namespace devsan::report {
namespace {

constexpr int kWidth = 440;

std::string Svg(int height, const std::string& shapes) {
  return Concat(R"(<svg role="img" viewBox="0 0 )", kWidth, ' ', height, R"(" width=")", kWidth,
                R"(">)", shapes, "</svg>");
}

std::string Box(std::string_view role, int x, int y, int width, int height) {
  return Concat(R"(<rect class=")", role, R"(" x=")", x, R"(" y=")", y, R"(" width=")", width,
                R"(" height=")", height, R"("/>)");
}

std::string Label(int x, int y, std::string_view text, std::string_view anchor = "middle") {
  return Concat(R"(<text x=")", x, R"(" y=")", y, R"(" text-anchor=")", anchor, R"(">)",
                EscapeMarkup(Printable(text)), "</text>");
}

// The object is to scale. What lies outside it is not, and a gap stands for any distance.
Picture ObjectPicture(const Site& site, const Object& object, const Style& style) {
  constexpr int kLeft = 70;
  constexpr int kLength = kWidth - 2 * kLeft;
  constexpr int kOutside = 14;
  constexpr int kGap = 20;
  const auto offset = static_cast<int64_t>(site.address - object.begin);
  const auto scaled = [&](uint64_t bytes) {
    return static_cast<int>(
        kLength * std::min(1.0, static_cast<double>(bytes) /
                                    static_cast<double>(std::max<uint64_t>(1, object.size))));
  };
  int x = kLeft + kLength + (static_cast<uint64_t>(offset) == object.size ? 0 : kGap);
  int width = kOutside;
  if (offset < 0) {
    x = kLeft - kOutside - (site.address + site.size >= object.begin ? 0 : kGap);
  } else if (static_cast<uint64_t>(offset) < object.size) {
    x = kLeft + scaled(offset);
    width = site.size > object.size - offset ? kLeft + kLength + kOutside - x
                                             : std::max(3, scaled(site.size));
    if (site.size <= object.size - offset) x = std::min(x, kLeft + kLength - width);
  }
  const int middle = x + width / 2;
  const bool is_left = middle < kWidth / 2;
  return {ObjectPhrase(object, style),
          Svg(70, Box(object.freed ? "freed" : "whole", kLeft, 22, kLength, 26) +
                      Box("bad", x, 22, width, 26) +
                      Label(is_left ? x : x + width, 14,
                            Concat(AccessPhrase(site), " at offset ", offset),
                            is_left ? "start" : "end") +
                      Label(kLeft, 64, "0") + Label(kLeft + kLength, 64, Concat(object.size)))};
}

// A large grid is drawn with several blocks to a cell, and its layers lie on top of each other.
Picture GridPicture(const Bug& bug) {
  const uint64_t columns = std::min<uint64_t>(bug.grid[0], 32);
  const uint64_t rows = std::clamp<uint64_t>(bug.grid[1], 1, 8);
  const int cell = std::min(28, static_cast<int>(kWidth / columns));
  const auto draw = [&](std::string_view role, uint64_t column, uint64_t row) {
    return Box(role, static_cast<int>(column) * cell + 1, static_cast<int>(row) * cell + 1,
               cell - 2, cell - 2);
  };
  std::string shapes;
  for (uint64_t i = 0; i < columns * rows; ++i) shapes += draw("whole", i % columns, i / columns);
  std::vector<std::string> blocks;
  for (const Site& site : bug.sites) {
    if (site.kernel != bug.kernel || std::ranges::count(blocks, Coordinates(site.block)) != 0)
      continue;
    blocks.push_back(Coordinates(site.block));
    shapes += draw("bad", site.block[0] * columns / bug.grid[0],
                   site.block[1] * rows / std::max(1U, bug.grid[1]));
  }
  return {Concat(bug.count > 1 ? "first seen in block " : "block ", Join(blocks, " and "),
                 " of the ", Join(bug.grid, " × "), " grid"),
          Svg(static_cast<int>(rows) * cell, shapes)};
}

std::string_view MissingStep(Cause cause) {
  switch (cause) {
    case Cause::kMissingSyncwarp:
    case Cause::kOnlyWarpOpBetween:
      return "no __syncwarp() between them";
    case Cause::kMissingBarrier:
      return "no __syncthreads() between them";
    case Cause::kMissingFence:
      return "no fence between them";
    case Cause::kScopeTooNarrow:
      return "no scope that covers both";
    case Cause::kMissingEvent:
      return "no event between them";
    default:
      return "nothing orders them";
  }
}

Picture RacePicture(const Bug& bug) {
  constexpr int kHalf = kWidth / 2;
  std::string shapes;
  // The blamed access, which comes first, was seen second.
  for (const int side : {0, 1}) {
    const Site& site = bug.sites[1 - side];
    const Frame* frame = BlamedFrame(site.stack);
    const int middle = side * kHalf + kHalf / 2;
    const int top = 24 + side * 62;
    std::string who = site.OnDevice() ? "thread " + Coordinates(site.thread) : "host code";
    if (site.OnDevice()) shapes += Label(middle, 130, "block " + Coordinates(site.block));
    if (bug.kind == FindingKind::kStreamRace && (site.OnDevice() || !site.call.empty()))
      who = StreamPhrase(site);
    Append(
        shapes, Label(middle, 14, who), Box("whole", middle, 20, 1, 96),
        Box("access", middle - kHalf / 2 + 4, top, kHalf - 8, 24),
        Label(middle, top + 16,
              Concat(AccessPhrase(site),
                     frame != nullptr && frame->HasLine() ? Concat(", line ", frame->line) : "")));
  }
  Append(shapes, Box("missing", 4, 56, kWidth - 8, 22), Label(kHalf, 71, MissingStep(bug.cause)));
  return {"the two accesses", Svg(136, shapes)};
}

}  // namespace

std::vector<Picture> Pictures(const Bug& bug, const Style& style) {
  std::vector<Picture> pictures;
  if (bug.sites.empty()) return pictures;
  if (bug.IsRace() && bug.sites.size() > 1) pictures.push_back(RacePicture(bug));
  if (bug.object && bug.kind != FindingKind::kLeak)
    pictures.push_back(ObjectPicture(bug.sites.front(), *bug.object, style));
  if (bug.grid[0] != 0 && bug.sites.front().OnDevice()) pictures.push_back(GridPicture(bug));
  return pictures;
}

}  // namespace devsan::report
