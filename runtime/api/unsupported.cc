#include "runtime/api/unsupported.h"

#include <string>

#include "runtime/api/session.h"

namespace devsan::api {
namespace {

[[noreturn]] void RefuseCall(const char* function, const char* feature) {
  Refuse(std::string(function) + " is not supported: devsan has no " + feature +
         "; leave that part of the program out of this run");
}

}  // namespace

void RefuseUnknownCall(const char* function) { RefuseCall(function, "knowledge of this function"); }

// NOLINTBEGIN(bugprone-reserved-identifier)
#define DEVSAN_UNSUPPORTED(function, feature) \
  extern "C" void function() { RefuseCall(#function, feature); }
#include "runtime/api/unsupported.inc"
#undef DEVSAN_UNSUPPORTED
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace devsan::api
