// What ROCm 5's hip_fp16.h expects clang to declare. instrument/hip/builtins.cc defines it.
#pragma once

#ifdef __HIP__
extern "C" {
__attribute__((device)) _Float16 __llvm_amdgcn_rcp_f16(_Float16);
__attribute__((device)) __2f16 __llvm_amdgcn_rcp_2f16(__2f16);
}
#endif
