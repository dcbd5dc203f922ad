// The flags in global memory. Launches that run side by side can signal one another through them,
// so all analyses share one board.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <unordered_map>

#include "runtime/analysis/knowledge.h"

namespace devsan {

// What a flag's present value releases.
struct Flag {
  Knowledge to_device;
  std::map<uint64_t, Knowledge> to_block;  // By the block's agent.
  uint64_t launch_stamp = 0;               // Of the launch that last used it.
  bool crosses_launches = false;
};

struct FlagBoard {
  // What a launch acquired from other launches also holds for those after it in its stream.
  struct Inheritance {
    uint32_t from_launch = 0;
    Knowledge known;
  };

  std::mutex mutex;
  std::unordered_map<uint64_t, Flag> flags;                // By address.
  std::unordered_map<uint64_t, Inheritance> inheritances;  // By the stream's agent.
};

}  // namespace devsan
