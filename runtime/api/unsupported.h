// The runtime's functions that we lack. Each says so and ends the program.
#pragma once

namespace devsan::api {

#define DEVSAN_UNSUPPORTED(function, feature) \
  extern "C" void function() { ::devsan::api::RefuseCall(#function, feature); }

[[noreturn]] void RefuseCall(const char* function, const char* feature);

// For a function of a newer runtime than we know.
[[noreturn]] void RefuseUnknownCall(const char* function);

}  // namespace devsan::api
