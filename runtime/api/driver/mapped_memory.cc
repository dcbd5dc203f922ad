// Virtual memory management, which libdevsan.so does; see runtime/api/mapped_memory.cc.

// A jump passes the parameters on, whatever they are.
#define DEVSAN_FORWARD(function)                   \
  asm(".text\n"                                    \
      ".globl " #function                          \
      "\n"                                         \
      ".type " #function ", @function\n" #function \
      ":\n"                                        \
      "jmp devsan_" #function "_v1@PLT\n");

DEVSAN_FORWARD(cuMemAddressFree)
DEVSAN_FORWARD(cuMemAddressReserve)
DEVSAN_FORWARD(cuMemCreate)
DEVSAN_FORWARD(cuMemExportToShareableHandle)
DEVSAN_FORWARD(cuMemGetAllocationGranularity)
DEVSAN_FORWARD(cuMemGetAllocationPropertiesFromHandle)
DEVSAN_FORWARD(cuMemImportFromShareableHandle)
DEVSAN_FORWARD(cuMemMap)
DEVSAN_FORWARD(cuMemRelease)
DEVSAN_FORWARD(cuMemSetAccess)
DEVSAN_FORWARD(cuMemUnmap)
