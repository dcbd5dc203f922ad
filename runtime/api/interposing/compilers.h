// Has NVRTC and nvJitLink add line information, so that their cubins hold PTX. Those that a
// framework keeps on disk then serve in its next run too. NVRTC's lines name a file that has
// the source.
#pragma once

#include <link.h>

#include "runtime/host/elf_file.h"

namespace devsan::api {

// It does nothing unless the object is such a compiler. Call it with the loader's lock held, before
// any code has looked a function up in the object.
void AskForLineInformation(const dl_phdr_info& object, const ElfFile& file);

}  // namespace devsan::api
