// Every function of the driver, to be replaced by those that we have.
extern "C" [[noreturn]] void devsan_refuse_v1(const char* text);

#define DEVSAN_DRIVER_FUNCTION(function)                                                     \
  extern "C" [[gnu::weak]] void function() {                                                 \
    devsan_refuse_v1(#function " is not supported; use the runtime API for that, or a GPU"); \
  }
#include "runtime/api/driver/functions.inc"
