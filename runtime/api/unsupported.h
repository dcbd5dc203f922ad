// The runtime's functions that we lack. Each says so and ends the program.
#pragma once

namespace devsan::api {

// For a function of a newer runtime than we know.
[[noreturn]] void RefuseUnknownCall(const char* function);

}  // namespace devsan::api
