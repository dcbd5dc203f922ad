// How many registers a lane holds of each matrix in a product.
#pragma once

#include "instrument/lower/cpu/semantics/form.h"

namespace devsan::semantics {

// The most registers that a lane gives for A and B together.
inline constexpr int kMaxFactorRegisters = 16;

constexpr int ElementsPerRegister(Type type) { return type == kF64 ? 1 : 32 / ElementBits(type); }

// The registers that each lane needs for `lines` rows of A or columns of B.
constexpr int FactorRegisters(Form form, int lines) {
  return lines * form.k / (kWarpSize * ElementsPerRegister(form.TypeAt(1)));
}

constexpr int AccumulatorRegisters(Form form, Type type) {
  return form.m * form.n / (kWarpSize * ElementsPerRegister(type));
}

}  // namespace devsan::semantics
