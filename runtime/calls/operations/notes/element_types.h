// Learns what allocations hold from the parameter types in the names of the kernels that write
// them. Both functions need the runtime's lock.
#pragma once

#include <memory>
#include <string_view>

#include "runtime/abi/program.h"
#include "runtime/checks/copy_to_host.h"
#include "runtime/devices/runtime.h"

namespace devsan {

// `parameters` are the bytes of a launch's arguments.
void NoteElementTypes(Runtime& runtime, const abi::KernelSignature& kernel,
                      std::string_view parameters);

ElementType ElementTypeOf(Runtime& runtime, const std::shared_ptr<Allocation>& allocation);

}  // namespace devsan
