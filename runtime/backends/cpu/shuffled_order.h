// The orders that a seed gives to blocks and warps.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

namespace devsan::cpu {

// The finaliser of SplitMix64.
constexpr uint64_t Scramble(uint64_t seed, uint64_t salt) {
  uint64_t bits = seed + (salt + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// A permutation of 0 to `count` - 1 that keeps each number within its aligned `window`. It needs
// no table, so a grid of any size can have one. Seed zero gives the identity.
inline uint64_t ShuffledIndex(uint64_t position, uint64_t count, uint64_t window, uint64_t seed) {
  if (seed == 0) return position;
  const uint64_t begin = position / window * window;
  const uint64_t size = std::min(window, count - begin);
  const uint64_t key = Scramble(seed, begin);
  uint64_t stride = key % size;
  while (std::gcd(stride, size) != 1) ++stride;
  const __uint128_t step = __uint128_t{position - begin} * stride + Scramble(key, 0);
  return begin + static_cast<uint64_t>(step % size);
}

}  // namespace devsan::cpu
