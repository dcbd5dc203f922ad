// One form of an instruction or library function, as a function of up to three operands.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace semantics {

inline constexpr int kSamples = 1024;

// What an operand holds. It decides the inputs, and which results count as equal.
enum class Kind : uint8_t {
  kNone,
  kInt16,
  kInt32,
  kInt64,
  kCount,  // 32 bits, mostly below 70.
  kLane,   // Below 32.
  kHalf,
  kHalfPair,
  kBfloat,
  kBfloatPair,
  kFloat,
  kAngle,  // A float between -4 and 4.
  kDouble,
};

// A result is close enough if it is within either bound.
struct Tolerance {
  uint64_t ulps = 0;
  double absolute = 0;

  bool IsExact() const { return ulps == 0 && absolute == 0; }
};

struct Form {
  const char* name;
  Tolerance tolerance;
  Kind result;
  std::array<Kind, 3> sources;
};

struct Sample {
  uint64_t a;
  uint64_t b;
  uint64_t c;
};

// The forms of one kernel.
struct Group {
  const char* name;
  void (*kernel)(int form, const Sample* samples, uint64_t* results, uint64_t* cells);
  std::vector<Form> forms;
};

std::vector<Group> Groups();

// Returns nothing if the device failed, and says why on standard error.
std::vector<uint64_t> Run(const Group& group, int form, const std::vector<Sample>& samples);

}  // namespace semantics
