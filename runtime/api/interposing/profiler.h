// CUPTI, NVIDIA's library for profilers, needs the private tables of a real driver, and overflows
// the stack without them. A profiler that gets a status from it goes on without the device's times.
#pragma once

#include <link.h>

#include "runtime/host/elf_file.h"

namespace devsan::api {

// Has its functions fail, unless the program gets NVIDIA's driver.
void DisableProfiler(const dl_phdr_info& library, const ElfFile& file);

}  // namespace devsan::api
