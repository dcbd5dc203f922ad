// Accesses of a kernel whose compiler chose which threads make them. Host only.
//
// A Triton program is written for a whole block. Where a tensor has fewer elements than the block
// has threads, several threads hold the same element, and each may store it.
#pragma once

#include "runtime/abi/access.h"

namespace devsan::abi {

// A plain access has no other use for its scope.
constexpr AccessInfo AsBlockWide(AccessInfo plain) {
  plain.scope = Scope::kBlock;
  return plain;
}

constexpr bool IsBlockWide(AccessInfo info) {
  return info.strength == Strength::kPlain && info.scope == Scope::kBlock;
}

}  // namespace devsan::abi
