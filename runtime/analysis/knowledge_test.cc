#include "runtime/analysis/knowledge.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>

namespace devsan {
namespace {

TEST(Knowledge, AgreesWithPlainMaps) {
  constexpr size_t kClocks = 6;
  std::mt19937_64 random(1);
  std::vector<uint64_t> agents = {0, 1, ~uint64_t{0}, uint64_t{1} << 63};
  while (agents.size() < 60) agents.push_back(random() >> random() % 64);

  std::array<Knowledge, kClocks> fast;
  std::array<std::map<uint64_t, uint32_t>, kClocks> plain;
  for (uint32_t step = 0; step < 5000; ++step) {
    const size_t to = random() % kClocks;
    const size_t from = random() % kClocks;
    if (random() % 50 == 0) {
      fast[to] = {};
      plain[to].clear();
    } else if (random() % 4 == 0) {
      fast[to].Learn(fast[from]);
      for (const auto [agent, time] : plain[from])
        plain[to][agent] = std::max(plain[to][agent], time);
    } else {
      const uint64_t agent = agents[random() % agents.size()];
      const uint32_t time = random() % (step + 1);
      fast[to].Learn(agent, time);
      plain[to][agent] = std::max(plain[to][agent], time);
    }
    for (const uint64_t agent : agents) ASSERT_EQ(fast[to].TimeOf(agent), plain[to][agent]) << step;
  }
}

}  // namespace
}  // namespace devsan
