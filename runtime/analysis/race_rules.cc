#include "runtime/analysis/race_rules.h"

#include <algorithm>
#include <array>

#include "runtime/abi/block_wide.h"

namespace devsan {
namespace {

bool Is(const abi::Site& site, abi::Strength strength) { return site.Info().strength == strength; }

bool TakesPartInHandshake(const abi::Site& site) {
  return Is(site, abi::Strength::kAtomic) || site.after_fence || site.before_fence;
}

// torch.compile names each kernel by its kind. Its user can change no store in one.
bool IsGenerated(const abi::Site& site) {
  constexpr std::array kPrefixes = {"triton_poi_", "triton_red_", "triton_per_", "triton_spl_",
                                    "triton_for_", "triton_tem_", "triton_unk_"};
  return abi::IsBlockWide(site.Info()) && !site.stack.empty() &&
         std::ranges::any_of(kPrefixes, [&](const char* prefix) {
           return site.stack.back().function.starts_with(prefix);
         });
}

Cause MissingStep(const Collision& collision) {
  switch (collision.distance) {
    case Distance::kWarp:
      return Cause::kMissingSyncwarp;
    case Distance::kBlock:
      return Cause::kMissingBarrier;
    case Distance::kLaunch:
      if (collision.used_block_scope) return Cause::kScopeTooNarrow;
      return collision.kernel_signals ? Cause::kMissingFence : Cause::kNoOrderBetweenBlocks;
    case Distance::kProgram:
      break;
  }
  return Cause::kMissingEvent;
}

}  // namespace

std::optional<Verdict> Grade(const Collision& collision) {
  const abi::Site& a = collision.first;
  const abi::Site& b = collision.second;
  if (!a.Info().Writes() && !b.Info().Writes()) return std::nullopt;
  if (a.polls || b.polls) return std::nullopt;

  if (Is(a, abi::Strength::kAtomic) && Is(b, abi::Strength::kAtomic)) {
    if (collision.distance <= Distance::kBlock ||
        std::min(a.Info().scope, b.Info().scope) >= abi::Scope::kDevice) {
      return std::nullopt;
    }
    return Verdict{Severity::kError, Cause::kScopeTooNarrow};
  }
  if (!Is(a, abi::Strength::kPlain) && !Is(b, abi::Strength::kPlain)) {
    const bool one_listens = a.Info().Reads() || b.Info().Reads();
    if (one_listens && TakesPartInHandshake(a) && TakesPartInHandshake(b)) return std::nullopt;
    return Verdict{Severity::kWarning, Cause::kVolatile};
  }
  const bool by_compiler = abi::IsBlockWide(a.Info()) && collision.distance <= Distance::kBlock;
  // Copies of a partial sum can differ in their rounding, and any of them will do.
  if (by_compiler && &a == &b && a.Info().space == Space::kShared) return std::nullopt;
  if (!a.Info().Reads() && !b.Info().Reads() && a.size == b.size && collision.same_value_hash) {
    if (by_compiler || (collision.distance == Distance::kLaunch && IsGenerated(a)))
      return std::nullopt;
    return Verdict{Severity::kWarning, Cause::kSameValue};
  }
  // In its updates in place, several threads may load an element that one of them stores.
  if (by_compiler && IsGenerated(a) && (a.Info().Reads() || b.Info().Reads())) return std::nullopt;
  // A reduction's shuffles bring the loaded values to the lane that stores the result.
  if (by_compiler && collision.warp_op_between && !a.Info().Writes()) return std::nullopt;
  if (collision.warp_op_between) return Verdict{Severity::kWarning, Cause::kOnlyWarpOpBetween};
  return Verdict{Severity::kError, MissingStep(collision)};
}

bool Signals(const abi::KernelDescription& kernel) {
  return std::ranges::any_of(kernel.sites, [](const abi::Site& site) {
    return site.kind == abi::SiteKind::kFence ||
           (site.kind == abi::SiteKind::kAccess && !Is(site, abi::Strength::kPlain));
  });
}

}  // namespace devsan
