// Our libnvidia-ml.so.1, which programs get beside our libcuda.so.1. Each name leads to its
// function in libdevsan.so, or else gives NVML_ERROR_NOT_SUPPORTED.
#define DEVSAN_NVML_FUNCTION(function)                                               \
  extern "C" [[gnu::naked]] void function() {                                        \
    asm(".weak devsan_" #function "_v1\nmovq devsan_" #function                      \
        "_v1@GOTPCREL(%rip), %rax\ntestq %rax, %rax\njz 1f\njmp *%rax\n1: movl $3, " \
        "%eax\nret");                                                                \
  }
#include "runtime/api/nvml/functions.inc"
