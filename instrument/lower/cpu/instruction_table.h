// The PTX instructions and special registers that the virtual device gives a meaning to.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace devsan {

enum class Convention : uint8_t {
  kScalar,
  kVideo,          // Operands may select parts.
  kMatrixProduct,  // The whole warp takes part, and the shape gives each operand's registers.
};

// Words are separated by spaces. The first row that fits an instruction gives its meaning.
struct InstructionRow {
  std::string_view name;       // The opcode, with the modifiers that it must have.
  std::string_view modifiers;  // Those that it may have.
  std::string_view types;      // The choices for each type that it names, with "/" between.
  std::string_view sources;    // "a b c?" has an optional third.
  std::string_view function;   // In semantics/.
  Convention convention = Convention::kScalar;
  std::string_view shapes = {};
};

struct RegisterRow {
  // A final ".*" stands for .x, .y, .z or .w, which become the index.
  std::string_view name;
  std::string_view function;
  uint32_t index = 0;
};

std::span<const InstructionRow> InstructionTable();
std::span<const RegisterRow> RegisterTable();

}  // namespace devsan
