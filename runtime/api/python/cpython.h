// Reaches the program's CPython, of whose headers and library we use none.
#pragma once

#include <dlfcn.h>

namespace devsan::api {

// Null if this version has no such function or variable.
template <typename T>
T* FindInPython(const char* name) {
  return reinterpret_cast<T*>(dlsym(RTLD_DEFAULT, name));
}

}  // namespace devsan::api
