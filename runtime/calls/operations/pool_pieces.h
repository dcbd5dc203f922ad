// The program's own allocators, which cut an allocation into pieces. Memory that no kernel can
// reach is ignored. Each takes the runtime's lock.
#pragma once

#include <cstdint>

#include "runtime/devices/runtime.h"

namespace devsan {

// Nothing in the range may be used until it is part of a piece. Pieces that it had are freed.
void StartPool(Runtime& runtime, const CallSite& call, uint64_t begin, uint64_t size);
// The range is ordinary memory again.
void EndPool(Runtime& runtime, const CallSite& call, uint64_t begin, uint64_t size);

// It replaces the pieces that it overlaps. If the allocation has no pool yet, all of it becomes
// one.
void AddPiece(Runtime& runtime, const CallSite& call, uint64_t begin, uint64_t size);
// Its bytes become unwritten, as do those of the pieces that StartPool frees.
void FreePiece(Runtime& runtime, const CallSite& call, uint64_t begin);

// A piece of a framework's pool. `call` is named after the framework.
struct NewTensor {
  enum class Start : uint8_t {
    kUnwritten,
    kReplayed,  // Likewise, unless the piece that this call made before is still there.
    kRestored,  // The framework has brought it back, with its bytes.
  };

  uint64_t begin = 0;
  uint64_t size = 0;
  Start start = Start::kUnwritten;
  bool is_graphs = false;  // See Allocation::is_graphs.
};

// These trust the pool, and so report nothing. It is the reuse that waits for the last owner's
// work, and not the free.
void AddTensor(Runtime& runtime, const CallSite& call, const NewTensor& tensor);
void FreeTensor(Runtime& runtime, const CallSite& call, uint64_t begin);

}  // namespace devsan
