// How a front end states the rules for an instruction's operands; see Marker::kRequire.
#pragma once

#include "findings/kinds.h"
#include "instrument/ir/building.h"
#include "instrument/ir/markers.h"
#include "runtime/abi/record.h"

namespace devsan {

// On a load whose front end judges the value itself: it gives zero if any bit is unwritten, and
// that zero counts as written.
inline constexpr char kZeroIfUnwrittenMetadata[] = "devsan.zero_if_unwritten";

// On a load that is not checked for races: its value is discarded, or the program does not make it.
inline constexpr char kCannotRaceMetadata[] = "devsan.cannot_race";

// `operand` is the unsigned integer that the report shows, if there is one.
inline void Require(llvm::IRBuilderBase& ir, llvm::Value* holds, Cause cause,
                    llvm::Value* operand = nullptr) {
  if (holds == ir.getTrue()) return;
  CreateMarker(
      ir, Marker::kRequire,
      {holds, ir.getInt32(static_cast<uint32_t>(cause)),
       operand != nullptr ? ir.CreateZExt(operand, ir.getInt64Ty()) : ir.getInt64(abi::kNoValue)});
}

// As Require, but a thread that breaks the rule also skips `then`.
inline void RequireFor(llvm::IRBuilderBase& ir, llvm::Value* holds, Cause cause,
                       llvm::Value* operand, llvm::function_ref<void()> then) {
  if (holds == ir.getTrue()) return then();
  Require(ir, holds, cause, operand);
  building::If(ir, holds, then);
}

// `given` is the space that the instruction names for `address`.
inline llvm::Value* IsInSpace(llvm::IRBuilderBase& ir, llvm::Value* address, abi::Space given,
                              abi::Space wanted) {
  if (given != abi::Space::kGeneric) return ir.getInt1(given == wanted);
  return CreateMarker(ir, Marker::kIsInSpace,
                      {address, ir.getInt32(static_cast<uint32_t>(wanted))});
}

inline llvm::Value* IsMultipleOf(llvm::IRBuilderBase& ir, llvm::Value* value,
                                 uint64_t power_of_two) {
  return ir.CreateIsNull(ir.CreateAnd(value, power_of_two - 1));
}

}  // namespace devsan
