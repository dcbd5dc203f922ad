// Every kind of finding and every cause, with its public name and its words. The enumerations,
// the reports, the suppressions and the JSON schema all come from here. catalog.h explains the
// fields, and the parts in braces that a sentence can have.
//
// A new kind goes last, since SARIF numbers them, and also gets a line in devsan/kind.h.

DEVSAN_KIND(kOutOfBounds, .name = "out-of-bounds",
  .definition = "An access lies outside the object that its pointer came from.",
  .sentence = "out-of-bounds {access}{where}",
  .help = "check the index against the object's size")
DEVSAN_CAUSE(kStackOverflow, .name = "stack-overflow", .kind = kOutOfBounds,
  .sentence = "stack overflow{where}",
  .help = "bound the recursion or shrink its frames; on a GPU, also try raising cudaLimitStackSize",
  .hip_help = "bound the recursion or shrink its frames; on a GPU, also try raising "
              "hipLimitStackSize")

DEVSAN_KIND(kUseAfterFree, .name = "use-after-free",
  .definition = "An access reaches memory that has been freed.",
  .sentence = "use after free: {access}{where}",
  .help = "free the memory after its last use, and update every copy of the pointer")
DEVSAN_CAUSE(kFreedUnderGraph, .name = "freed-under-graph", .kind = kUseAfterFree,
  .sentence = "use after free: a graph uses memory that was freed after its capture{where}",
  .help = "keep a reference to each tensor that the graph uses, and give it new values with copy_")

DEVSAN_KIND(kInvalidAddress, .name = "invalid-address",
  .definition = "An access goes through a null or wild pointer, or to memory that its side cannot "
                "reach.",
  .sentence = "{access} through a wild pointer{where}",
  .help = "check where the pointer comes from")
DEVSAN_CAUSE(kNullPointer, .name = "null-pointer", .kind = kInvalidAddress,
  .sentence = "{access} through a null pointer{where}",
  .help = "check that the pointer was allocated, and that the allocation succeeded")
DEVSAN_CAUSE(kWildPointer, .name = "wild-pointer", .kind = kInvalidAddress,
  .help = "check that the pointer is set, and that the index added to it is in range")
DEVSAN_CAUSE(kPageableHostMemory, .name = "pageable-host-memory", .kind = kInvalidAddress,
  .sentence = "{access} in pageable host memory{where}",
  .help = "pass memory from cudaMalloc, cudaMallocManaged or cudaMallocHost; look also for host "
          "pointers inside structs",
  .hip_help = "pass memory from hipMalloc, hipMallocManaged or hipHostMalloc; look also for host "
              "pointers inside structs")
DEVSAN_CAUSE(kHostTouchedDeviceMemory, .name = "host-touched-device-memory", .kind = kInvalidAddress,
  .sentence = "host {access} of device memory",
  .help = "copy the data with cudaMemcpy, or allocate it with cudaMallocManaged",
  .hip_help = "copy the data with hipMemcpy, or allocate it with hipMallocManaged")
DEVSAN_CAUSE(kReadOnlyMemory, .name = "read-only-memory", .kind = kInvalidAddress,
  .sentence = "{access} in read-only memory{where}",
  .help = "set a __constant__ variable from the host, or keep the data in memory that kernels may "
          "write")
DEVSAN_CAUSE(kAtomicOnLocalMemory, .name = "atomic-on-local-memory", .kind = kInvalidAddress,
  .sentence = "atomic operation on local memory{where}",
  .help = "atomics work only in global and shared memory; a thread's own variable needs none")

DEVSAN_KIND(kMisalignedAccess, .name = "misaligned-access",
  .definition = "An access is not aligned as its type requires.",
  .sentence = "misaligned {access}{where}",
  .help = "pad the offset or pitch to a multiple of the access size, or use narrower accesses")

DEVSAN_KIND(kInvalidFree, .name = "invalid-free",
  .definition = "A free is given a pointer that it cannot free.",
  .sentence = "{free} of a pointer that no allocation returned{in kernel}",
  .help = "free each allocation once, by the pointer that it returned")
DEVSAN_CAUSE(kDoubleFree, .name = "double-free", .kind = kInvalidFree,
  .sentence = "double free{where}",
  .help = "give the allocation one owner, and set the pointer to null once it is freed")
DEVSAN_CAUSE(kInteriorPointer, .name = "interior-pointer", .kind = kInvalidFree,
  .sentence = "{free} of a pointer into the middle of an allocation{in kernel}",
  .help = "free the pointer that the allocation returned, not one that was moved from it")
DEVSAN_CAUSE(kForeignPointer, .name = "foreign-pointer", .kind = kInvalidFree,
  .help = "release the pointer with the allocator that made it; a variable needs no free")
DEVSAN_CAUSE(kWrongFreeFunction, .name = "wrong-free-function", .kind = kInvalidFree,
  .sentence = "{free} of the wrong kind of memory{in kernel}",
  .help = "use cudaFree for device and managed memory, cudaFreeHost for pinned memory, and "
          "cudaHostUnregister for registered memory",
  .hip_help = "use hipFree for device and managed memory, hipHostFree for pinned memory, and "
              "hipHostUnregister for registered memory")

DEVSAN_KIND(kLeak, .name = "leak",
  .definition = "Device memory is still held at exit.",
  .sentence = "leak of {bytes} in {allocations}",
  .help = "free the memory before the program exits")

DEVSAN_KIND(kUninitializedRead, .name = "uninitialized-read", .tool = kInitcheck,
  .definition = "A value that nothing wrote is used.",
  .sentence = "uninitialized {access}{where}",
  .help = "cudaMalloc does not clear memory: write all of it first, with cudaMemset, a copy or a "
          "kernel",
  .hip_help = "hipMalloc does not clear memory: write all of it first, with hipMemset, a copy or a "
              "kernel")
DEVSAN_CAUSE(kCopiedToHost, .name = "copied-to-host", .kind = kUninitializedRead,
  .sentence = "copy of uninitialized memory{where}",
  .help = "check that the kernel writes its whole output, or copy only the part that it writes")
DEVSAN_CAUSE(kAbsentLane, .name = "absent-lane", .kind = kUninitializedRead,
  .sentence = "use of a value that a shuffle took from a lane that is not there{where}",
  .help = "keep every lane alive until the last shuffle, or ignore what comes from the missing ones")

DEVSAN_KIND(kDataRace, .name = "data-race", .tool = kRacecheck,
  .definition = "Two threads of one launch conflict, and nothing orders them.",
  .sentence = "data race on {an access}{where}",
  .help = "order the two accesses with a barrier, or make both atomic")
DEVSAN_CAUSE(kMissingSyncwarp, .name = "missing-syncwarp", .kind = kDataRace,
  .help = "put __syncwarp() between the two accesses; the lanes of a warp do not run in lockstep",
  .hip_help = "put a tile's sync() or __syncthreads() between the two accesses; a wavefront's "
              "lanes run in step, but the compiler may reorder their accesses")
DEVSAN_CAUSE(kMissingBarrier, .name = "missing-barrier", .kind = kDataRace,
  .help = "put __syncthreads() between the two accesses, or make both atomic")
DEVSAN_CAUSE(kMissingFence, .name = "missing-fence", .kind = kDataRace,
  .help = "the flag alone orders no other memory: put __threadfence() before setting it and after "
          "reading it, or use release and acquire")
DEVSAN_CAUSE(kNoOrderBetweenBlocks, .name = "no-order-between-blocks", .kind = kDataRace,
  .help = "no barrier orders different blocks: use atomics, give each block its own bytes, or "
          "split the kernel in two")
DEVSAN_CAUSE(kOnlyWarpOpBetween, .name = "only-warp-op-between", .kind = kDataRace,
  .help = "a shuffle or a vote orders no memory: add __syncwarp()",
  .hip_help = "a shuffle or a vote orders no memory: add a tile's sync() or __syncthreads()")
// A stream race can have these three too.
DEVSAN_CAUSE(kScopeTooNarrow, .name = "scope-too-narrow", .kind = kDataRace,
  .help = "use a wider scope, one that covers both threads: atomicAdd for atomicAdd_block, "
          "__threadfence for __threadfence_block",
  .hip_help = "use a wider scope, one that covers both threads: __HIP_MEMORY_SCOPE_AGENT for "
              "__HIP_MEMORY_SCOPE_WORKGROUP, __threadfence for __threadfence_block")
DEVSAN_CAUSE(kVolatile, .name = "volatile", .kind = kDataRace,
  .help = "volatile gives no order: use cuda::atomic_ref, or put a barrier between the accesses",
  .hip_help = "volatile gives no order: use __hip_atomic_load and __hip_atomic_store, or put a "
              "barrier between the accesses")
DEVSAN_CAUSE(kSameValue, .name = "same-value", .kind = kDataRace,
  .help = "both write the same value, which is harmless on today's GPUs; to be safe, let one of "
          "them write, or make the write atomic")

DEVSAN_KIND(kStreamRace, .name = "stream-race", .tool = kRacecheck,
  .definition = "Launches, copies or frees conflict, and no stream, event or wait orders them.",
  .sentence = "stream race on {an access}{where}",
  .help = "order the two with an event, or use one stream")
DEVSAN_CAUSE(kReusedTooEarly, .name = "reused-too-early", .kind = kStreamRace,
  .help = "the pool handed this memory out again while another stream could still use it; before "
          "the free, call record_stream with that stream, or have the memory's own stream wait for it")
DEVSAN_CAUSE(kMissingEvent, .name = "missing-event", .kind = kStreamRace,
  .help = "record an event after the earlier work and have the other stream wait for it with "
          "cudaStreamWaitEvent, or use one stream",
  .hip_help = "record an event after the earlier work and have the other stream wait for it with "
              "hipStreamWaitEvent, or use one stream")
DEVSAN_CAUSE(kPinnedSourceChanged, .name = "pinned-source-changed", .kind = kStreamRace,
  .sentence = "host code changed the pinned source of a pending copy",
  .help = "wait for the copy, with cudaStreamSynchronize or an event, before reusing its source",
  .hip_help = "wait for the copy, with hipStreamSynchronize or an event, before reusing its source")

DEVSAN_KIND(kBarrierDivergence, .name = "barrier-divergence", .tool = kSynccheck,
  .definition = "Threads of a block wait at different barriers.",
  .sentence = "threads of a block wait at different barriers{where}",
  .help = "every thread of the block must reach the same __syncthreads(): move it out of the "
          "branch or loop that differs between threads")

DEVSAN_KIND(kInvalidWarpMask, .name = "invalid-warp-mask", .tool = kSynccheck,
  .definition = "The mask of a warp operation does not match the lanes that take part.",
  .sentence = "lanes disagree about their mask{where}",
  .help = "the mask must name exactly the lanes that make the call")
DEVSAN_CAUSE(kLaneNotInMask, .name = "lane-not-in-mask", .kind = kInvalidWarpMask,
  .sentence = "lane is missing from its own mask{where}",
  .help = "only the lanes in the mask may make the call: compute it with __ballot_sync before the "
          "branch")
DEVSAN_CAUSE(kMasksDisagree, .name = "masks-disagree", .kind = kInvalidWarpMask,
  .help = "every lane in the mask must make the same call with the same mask")

DEVSAN_KIND(kDeadlock, .name = "deadlock",
  .definition = "No thread of a launch can make progress.",
  .sentence = "deadlock{where}",
  .help = "check that some thread can reach the barrier, or set the flag, that these wait for")

DEVSAN_KIND(kApiError, .name = "api-error",
  .definition = "A launch or another API call failed.",
  .sentence = "{call} failed with {text}",
  .help = "check the call's arguments, and handle the status that it returns")
DEVSAN_CAUSE(kLaunchFailed, .name = "launch-failed", .kind = kApiError,
  .sentence = "{launch} failed with {text}",
  .help = "the kernel did not run: fit its grid, block and shared memory to the device, and check "
          "cudaGetLastError() after each launch",
  .hip_help = "the kernel did not run: fit its grid, block and shared memory to the device, and "
              "check hipGetLastError() after each launch")
DEVSAN_CAUSE(kOverlappingCopy, .name = "overlapping-copy", .kind = kApiError,
  .sentence = "the source and the target of {call} overlap",
  .help = "copy through a second buffer, since the result is undefined")
DEVSAN_CAUSE(kUndefinedCall, .name = "undefined-call", .kind = kApiError,
  .sentence = "{call} {text}",
  .help = "the API leaves the result undefined, even if the call reports no error")

DEVSAN_KIND(kDeviceAssert, .name = "device-assert",
  .definition = "An assert failed in a kernel, or the kernel trapped.",
  .sentence = "assertion failed{where}{: text}",
  .help = "look at this thread's inputs; later calls fail, because an assert stops the device")
DEVSAN_CAUSE(kTrap, .name = "trap", .kind = kDeviceAssert,
  .sentence = "trap{where}",
  .help = "find out why this thread takes the path to the trap")

DEVSAN_KIND(kInvalidOperand, .name = "invalid-operand",
  .definition = "An instruction gets an operand for which its result is undefined.",
  .sentence = "invalid operand{where}{: text}",
  .help = "see the instruction's rules in the PTX manual")
DEVSAN_CAUSE(kBarrierNumber, .name = "barrier-number", .kind = kInvalidOperand,
  .sentence = "barrier number {text} does not exist{where}",
  .help = "a block has barriers 0 to 15")
DEVSAN_CAUSE(kBarrierThreadCount, .name = "barrier-thread-count", .kind = kInvalidOperand,
  .sentence = "invalid thread count {text} for a barrier{where}",
  .help = "give a multiple of 32 that is not zero")
DEVSAN_CAUSE(kBarrierMismatch, .name = "barrier-mismatch", .kind = kInvalidOperand,
  .sentence = "threads use one barrier in different ways{where}",
  .help = "give the same thread count in every thread, and use barrier.red in all of them or in none")
DEVSAN_CAUSE(kRepeatedArrival, .name = "repeated-arrival", .kind = kInvalidOperand,
  .sentence = "second arrival at a cluster barrier that has not completed{where}",
  .help = "wait for the barrier before arriving again")
DEVSAN_CAUSE(kWaitWithoutArrival, .name = "wait-without-arrival", .kind = kInvalidOperand,
  .sentence = "wait for a cluster barrier at which the thread has not arrived{where}",
  .help = "arrive first; the barrier cannot complete without this thread")
DEVSAN_CAUSE(kMbarrierNotInitialized, .name = "mbarrier-not-initialized", .kind = kInvalidOperand,
  .sentence = "use of an mbarrier that is not initialized{where}",
  .help = "call mbarrier.init first, and again after mbarrier.inval")
DEVSAN_CAUSE(kMbarrierStillValid, .name = "mbarrier-still-valid", .kind = kInvalidOperand,
  .sentence = "mbarrier is initialized while in use{where}",
  .help = "call mbarrier.inval first")
DEVSAN_CAUSE(kMbarrierCount, .name = "mbarrier-count", .kind = kInvalidOperand,
  .sentence = "invalid count {text} for an mbarrier{where}",
  .help = "keep the count between 1 and 1048575")
DEVSAN_CAUSE(kMbarrierByteCount, .name = "mbarrier-byte-count", .kind = kInvalidOperand,
  .sentence = "invalid byte count {text} for an mbarrier{where}",
  .help = "keep the pending bytes below 1 MiB")
DEVSAN_CAUSE(kMbarrierPhase, .name = "mbarrier-phase", .kind = kInvalidOperand,
  .sentence = "invalid phase for an mbarrier{where}{: text}",
  .help = "wait for the current phase or the one before it")
DEVSAN_CAUSE(kMbarrierCompletes, .name = "mbarrier-completes", .kind = kInvalidOperand,
  .sentence = "an arrival with .noComplete completes its phase{where}",
  .help = "use an arrival without .noComplete")
DEVSAN_CAUSE(kMbarrierState, .name = "mbarrier-state", .kind = kInvalidOperand,
  .sentence = "mbarrier.pending_count gets the wrong kind of state{where}",
  .help = "pass the result of an arrival with .noComplete")
DEVSAN_CAUSE(kCopySize, .name = "copy-size", .kind = kInvalidOperand,
  .sentence = "invalid size {text} for an asynchronous copy{where}",
  .help = "a bulk copy moves a multiple of 16 bytes, and cp.async reads no more than it writes")
DEVSAN_CAUSE(kWrongAddressSpace, .name = "wrong-address-space", .kind = kInvalidOperand,
  .sentence = "address is not in the memory that the instruction needs{where}",
  .help = "check which memory the pointer points to")
DEVSAN_CAUSE(kClusterRank, .name = "cluster-rank", .kind = kInvalidOperand,
  .sentence = "access to a block that is not in the cluster{where}",
  .help = "give a rank below the number of blocks in the cluster")
DEVSAN_CAUSE(kMatrixStride, .name = "matrix-stride", .kind = kInvalidOperand,
  .sentence = "invalid stride {text} for a matrix tile{where}",
  .help = "keep the rows a multiple of 16 bytes apart, and no closer than their length")
DEVSAN_CAUSE(kMatrixAlignment, .name = "matrix-alignment", .kind = kInvalidOperand,
  .sentence = "matrix tile is not aligned{where}",
  .help = "declare the array with __align__(32), and start each tile at a multiple of 32 bytes")
DEVSAN_CAUSE(kLanesDisagree, .name = "lanes-disagree", .kind = kInvalidOperand,
  .sentence = "lanes of a warp give different operands{where}",
  .help = "every lane must give this instruction the same value")
DEVSAN_CAUSE(kIncompleteWarp, .name = "incomplete-warp", .kind = kInvalidOperand,
  .sentence = "a matrix instruction runs in a warp that lacks some lanes{where}",
  .help = "make the block a multiple of 32 threads, and let no lane return before the instruction")
DEVSAN_CAUSE(kOperandAlignment, .name = "operand-alignment", .kind = kInvalidOperand,
  .sentence = "address is not aligned as the instruction needs{where}",
  .help = "a bulk operation needs a multiple of 16, and discard or applypriority one of 128")
DEVSAN_CAUSE(kOperandRange, .name = "operand-range", .kind = kInvalidOperand,
  .sentence = "operand {text} is out of range{where}",
  .help = "see the instruction's rules in the PTX manual")

#undef DEVSAN_KIND
#undef DEVSAN_CAUSE
