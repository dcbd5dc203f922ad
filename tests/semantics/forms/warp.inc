// Special registers, and operations of warps and blocks.
#define SPECIAL(name) PTX(name, "mov.u32 %0, %" name ";", EXACT, b32, none, none, none)
SPECIAL("%tid.x") SPECIAL("%tid.y") SPECIAL("%ntid.x") SPECIAL("%ctaid.x") SPECIAL("%nctaid.x")
SPECIAL("%laneid") SPECIAL("%lanemask_eq") SPECIAL("%lanemask_lt") SPECIAL("%lanemask_le")
SPECIAL("%lanemask_ge") SPECIAL("%lanemask_gt") SPECIAL("%dynamic_smem_size") SPECIAL("%clusterid.x")
SPECIAL("%nclusterid.x") SPECIAL("%cluster_ctaid.x") SPECIAL("%cluster_nctaid.x")
SPECIAL("%cluster_ctarank") SPECIAL("%cluster_nctarank")

// The third source is the clamp and the segment mask.
#define SHUFFLE(mode)                                                                           \
  PTX("shfl.sync." mode,                                                                        \
      "{ .reg .pred p; .reg .b32 t, u; shfl.sync." mode ".b32 t|p, %1, %2, %3, -1; "            \
      "selp.b32 u, 1, 0, p; mov.b64 %0, {t, u}; }", EXACT, b64, b32, count, b32)
SHUFFLE("up") SHUFFLE("down") SHUFFLE("bfly") SHUFFLE("idx")

// Once among the whole warp, and once among each four lanes.
#define AMONG(name, D, A, ...)                                                           \
  FORM(name " of 32", EXACT, D, A, lane, none, const unsigned mask = ~0U; __VA_ARGS__)   \
  FORM(name " of 4", EXACT, D, A, lane, none, const unsigned mask = 15U << (threadIdx.x & 28); __VA_ARGS__)
AMONG("__shfl_sync", b64, b64, d = __shfl_sync(mask, a, b, __popc(mask)))
AMONG("__shfl_up_sync", b64, b64, d = __shfl_up_sync(mask, a, b % 5, __popc(mask)))
AMONG("__shfl_down_sync", b64, b64, d = __shfl_down_sync(mask, a, b % 5, __popc(mask)))
AMONG("__shfl_xor_sync", b64, b64, d = __shfl_xor_sync(mask, a, b % 4, __popc(mask)))
AMONG("__ballot_sync", b32, b32, d = __ballot_sync(mask, a & 1))
AMONG("__all_sync", b32, b32, d = __all_sync(mask, b != 3))
AMONG("__any_sync", b32, b32, d = __any_sync(mask, b == 3))
AMONG("__uni_sync", b32, b32, d = __uni_sync(mask, b == 3))
AMONG("__match_any_sync", b32, b32, d = __match_any_sync(mask, static_cast<unsigned>(a % 4)))
AMONG("__match_any_sync, 64 bits,", b32, b64, d = __match_any_sync(mask, a & 0x100000001))
AMONG("__match_all_sync", b64, b32, int same; d = __match_all_sync(mask, b == 3 ? 1 : 0, &same); d = d * 2 + same)
#define REDUCE(name, type) AMONG(#name " " #type, b32, b32, d = name(mask, static_cast<type>(a)))
REDUCE(__reduce_add_sync, int) REDUCE(__reduce_min_sync, int) REDUCE(__reduce_max_sync, int)
REDUCE(__reduce_min_sync, unsigned) REDUCE(__reduce_max_sync, unsigned) REDUCE(__reduce_and_sync, unsigned)
REDUCE(__reduce_or_sync, unsigned) REDUCE(__reduce_xor_sync, unsigned)

FORM("__syncthreads_count", EXACT, b32, b32, none, none, d = __syncthreads_count(a & 1))
FORM("__syncthreads_and", EXACT, b32, b32, none, none, d = __syncthreads_and(a != 0x7f))
FORM("__syncthreads_or", EXACT, b32, b32, none, none, d = __syncthreads_or(a == 0x7f))
