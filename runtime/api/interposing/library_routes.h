// Decides at each call of a closed library's function where the call goes.
#pragma once

#include <link.h>

#include <atomic>
#include <string>

namespace devsan::api {

struct ClosedLibrary {
  std::string name;          // Its SONAME.
  bool is_stand_in = false;  // It is ours, and has only the names.
};

struct LibraryFunction {
  const ClosedLibrary& library;
  std::string name;
  void* address;
  mutable std::atomic<void*> ours = nullptr;
  mutable std::atomic<bool> is_looked_up = false;
};

// `function` must live for ever.
std::string CodeThatRoutes(const LibraryFunction& function);

// The calls that a closed library makes of its own functions, or of another's, stay as they are.
void NoteVendorCode(const dl_phdr_info& library);
void ForgetVendorCode(const dl_phdr_info& unloaded);

}  // namespace devsan::api
