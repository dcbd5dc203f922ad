#include "runtime/api/unsupported.h"

#include <string>

#include "runtime/api/session.h"

namespace devsan::api {

void RefuseCall(const char* function, const char* feature) {
  Refuse(std::string(function) + " is not supported: devsan has no " + feature +
         "; leave that part of the program out of this run");
}

void RefuseUnknownCall(const char* function) { RefuseCall(function, "knowledge of this function"); }

// For our libcuda.so.1.
extern "C" [[noreturn]] void devsan_refuse_v1(const char* text) {
  TheRuntime();  // If the caller is a runtime that we could not redirect, this says so instead.
  Refuse(text);
}

#include "runtime/api/unsupported.inc"

}  // namespace devsan::api
