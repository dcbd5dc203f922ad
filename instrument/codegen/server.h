// Serves the runtime, as abi/codegen_service.h describes.
#pragma once

namespace devsan {

// Returns the exit status, both in this process and in the server that it leaves behind.
int StartServer();

}  // namespace devsan
