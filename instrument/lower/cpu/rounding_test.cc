// Compares every rounding mode of arithmetic and conversions with LLVM's software floating point.
#include <gtest/gtest.h>
#include <llvm/ADT/APFloat.h>
#include <llvm/ADT/APSInt.h>

#include <array>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "instrument/lower/cpu/test_kernel.h"

namespace devsan {
namespace {

using llvm::APFloat;
using llvm::RoundingMode;

struct Format {
  std::string name;
  char letter;
  const llvm::fltSemantics* semantics;

  unsigned Bits() const { return APFloat::getSizeInBits(*semantics); }
  APFloat Value(uint64_t bits) const { return {*semantics, llvm::APInt(64, bits).trunc(Bits())}; }
};

std::vector<Format> Formats() {
  return {{"f16", 'h', &APFloat::IEEEhalf()},
          {"bf16", 'h', &APFloat::BFloat()},
          {"f32", 'f', &APFloat::IEEEsingle()},
          {"f64", 'd', &APFloat::IEEEdouble()}};
}

std::vector<std::pair<std::string, RoundingMode>> Modes() {
  return {{"rn", RoundingMode::NearestTiesToEven},
          {"rz", RoundingMode::TowardZero},
          {"rm", RoundingMode::TowardNegative},
          {"rp", RoundingMode::TowardPositive}};
}

uint64_t BitsOf(const APFloat& value) { return value.bitcastToAPInt().getZExtValue(); }

// Long runs of equal bits make zeros, infinities, subnormals, ties and carries common.
uint64_t EdgyBits(std::mt19937_64& random, unsigned width) {
  uint64_t bits = random() % 4 == 0 ? random() : 0;
  for (uint64_t runs = random() % 5; runs > 0; --runs) {
    bits ^= ~uint64_t{0} >> random() % (random() % 2 == 0 ? 13 : width);
  }
  return bits >> (64 - width);
}

using Sources = std::array<uint64_t, 3>;

class RoundingTest : public testing::Test {
 protected:
  // Says whether `result` is right.
  using Judge = std::function<bool(const Sources& sources, uint64_t result)>;

  void Add(const std::string& line, unsigned source_bits, Judge judge) {
    lines_.push_back(line);
    checks_.push_back({source_bits, std::move(judge)});
  }

  void AddFloat(const std::string& line, unsigned source_bits, const Format& format,
                const std::function<APFloat(const Sources&)>& reference) {
    Add(line, source_bits, [=](const Sources& sources, uint64_t result) {
      const APFloat expected = reference(sources);
      return expected.isNaN() ? format.Value(result).isNaN() : BitsOf(expected) == result;
    });
  }

  void ExpectAllRight() {
    const TestInstructions instructions(lines_);
    ASSERT_EQ(instructions.Error(), "");
    std::mt19937_64 random(1);
    for (size_t line = 0; line < lines_.size(); ++line) {
      for (int i = 0; i < 3000; ++i) {
        Sources x;
        for (uint64_t& source : x) source = EdgyBits(random, checks_[line].source_bits);
        const uint64_t result = instructions.Run(line, x[0], x[1], x[2]);
        if (checks_[line].judge(x, result)) continue;
        ADD_FAILURE() << lines_[line] << std::hex << " of " << x[0] << ", " << x[1] << ", " << x[2]
                      << " gave " << result;
        break;
      }
    }
  }

 private:
  struct Check {
    unsigned source_bits;
    Judge judge;
  };
  std::vector<std::string> lines_;
  std::vector<Check> checks_;
};

TEST_F(RoundingTest, Arithmetic) {
  using Method = APFloat::opStatus (APFloat::*)(const APFloat&, RoundingMode);
  for (const Format& format : Formats()) {
    for (const auto& [suffix, mode] : Modes()) {
      const std::string rest =
          "." + suffix + "." + format.name + " " + std::string(3, format.letter);
      const auto add_binary = [&](const std::string& name, Method method) {
        AddFloat(name + rest, format.Bits(), format, [=](const Sources& x) {
          APFloat result = format.Value(x[0]);
          (result.*method)(format.Value(x[1]), mode);
          return result;
        });
      };
      add_binary("add", &APFloat::add);
      add_binary("sub", &APFloat::subtract);
      add_binary("mul", &APFloat::multiply);
      if (format.Bits() > 16) add_binary("div", &APFloat::divide);
      AddFloat("fma" + rest + format.letter, format.Bits(), format, [=](const Sources& x) {
        APFloat result = format.Value(x[0]);
        result.fusedMultiplyAdd(format.Value(x[1]), format.Value(x[2]), mode);
        return result;
      });
    }
  }
  ExpectAllRight();
}

TEST_F(RoundingTest, BetweenFloats) {
  for (const Format& to : Formats()) {
    for (const Format& from : Formats()) {
      for (const auto& [suffix, mode] : Modes()) {
        const bool same = to.name == from.name;
        const std::string line = "cvt." + suffix + (same ? "i." : ".") + to.name + "." + from.name +
                                 " " + to.letter + from.letter;
        AddFloat(line, from.Bits(), to, [=](const Sources& x) {
          APFloat result = from.Value(x[0]);
          bool inexact = false;
          if (same) result.roundToIntegral(mode);
          result.convert(*to.semantics, mode, &inexact);
          return result;
        });
      }
    }
  }
  ExpectAllRight();
}

TEST_F(RoundingTest, ToAndFromIntegers) {
  for (const Format& format : Formats()) {
    for (const auto& [suffix, mode] : Modes()) {
      for (const std::string type : {"u16", "s32", "u64", "s64"}) {
        const unsigned bits = std::stoi(type.substr(1));
        const bool is_signed = type[0] == 's';
        const char letter = "hr l"[bits / 16 - 1];
        const std::string from_integer = format.name + "." + type + " " + format.letter + letter;
        AddFloat("cvt." + suffix + "." + from_integer, bits, format, [=](const Sources& x) {
          APFloat result(*format.semantics);
          result.convertFromAPInt(llvm::APInt(bits, x[0]), is_signed, mode);
          return result;
        });
        const std::string to_integer = type + "." + format.name + " " + letter + format.letter;
        Add("cvt." + suffix + "i." + to_integer, format.Bits(),
            [=](const Sources& x, uint64_t result) {
              llvm::APSInt expected(bits, !is_signed);
              bool exact = false;
              format.Value(x[0]).convertToInteger(expected, mode, &exact);
              if (format.Value(x[0]).isNaN() && (bits == 64 || format.Bits() == 64)) {
                expected.setSignBit();
              }
              return expected.getZExtValue() == result;
            });
      }
    }
  }
  ExpectAllRight();
}

}  // namespace
}  // namespace devsan
