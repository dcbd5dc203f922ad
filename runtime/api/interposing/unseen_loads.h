// Code that can reach a GPU's driver before we lead its calls to us. We cannot tell whether it
// launched a kernel, so the run is incomplete.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <string>

#include "runtime/host/elf_file.h"

namespace devsan::api {

// For an object that was linked without the usual start files, and so runs its constructors
// without telling us first.
void NoteUnseenConstructors(const std::string& name, const dl_phdr_info& object,
                            const ElfFile& file);

// The program gets these in place of dlmopen and dlclose. Another namespace has a copy of the
// driver of its own, and none of us.
void* OpenInNamespace(Lmid_t name_space, const char* file, int mode);
int CloseInAnyNamespace(void* handle);

}  // namespace devsan::api
