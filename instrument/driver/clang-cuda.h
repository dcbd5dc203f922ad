// sanitizer-cc includes this in CUDA sources that clang compiles with devsan's plugin.
#pragma clang system_header

#ifdef __CUDA__

// clang has every cluster intrinsic that cooperative groups need, but does not say so.
#ifndef _CG_CLUSTER_INTRINSICS_AVAILABLE
#define _CG_CLUSTER_INTRINSICS_AVAILABLE
#endif

// clang checks the attribute and then drops it. The plugin finds it by the annotation.
#ifdef __CUDA_ARCH__
#undef __cluster_dims__
#define __cluster_dims__(...) \
  __attribute__((cluster_dims(__VA_ARGS__), annotate("devsan.cluster_dims", __VA_ARGS__)))
#endif

#endif
