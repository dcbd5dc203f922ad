// The program's device code, as its compiler registers it before `main`.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/host/call_site.h"

namespace devsan {

struct Module;

// A kernel or a variable.
struct Symbol {
  Module* module = nullptr;
  std::string name;                     // Mangled.
  const void* host_function = nullptr;  // Of a kernel that a compiler registered.
};

struct Module {
  // The same for each call with that name. It locks.
  const Symbol& Kernel(const std::string& name, const void* host_function = nullptr);

  std::vector<std::string_view> images;            // In the program's memory, until it is unloaded.
  std::map<std::string, void**> managed_pointers;  // Where the program keeps each such address.
  std::atomic<bool> unloaded = false;
  // A framework's own, whose kernels never run. So they have no say in the architecture.
  mutable std::atomic<bool> is_trusted = false;
  ContextId context = nullptr;  // That of its variables.
  std::optional<int> device;    // If its kernels run only in that context, the context's device.

  std::mutex mutex;
  std::map<std::string, Symbol> kernels;
};

// Registering costs little and needs no device. Nothing is ever freed, so pointers stay valid.
// Every function locks.
class Modules {
 public:
  Module& Add(std::vector<std::string_view> images);
  std::vector<const Module*> Loaded() const;
  // Those so far whose file has `part` in its path.
  void Trust(std::string_view part);

  // `key` is the host address by which the program names it, or null.
  const Symbol& AddKernel(Module& module, const void* key, const std::string& name);
  void AddVariable(Module& module, const void* key, std::string name);

  // The address of a Symbol is a key for it too.
  const Symbol* FindKernel(const void* key) const { return Find(kernels_, key); }
  const Symbol* FindVariable(const void* key) const { return Find(variables_, key); }

 private:
  using Index = std::unordered_map<const void*, const Symbol*>;

  static const Symbol& Add(Index& index, const void* key, const Symbol& symbol);
  const Symbol* Find(const Index& index, const void* key) const;

  mutable std::mutex mutex_;
  std::deque<Module> modules_;
  std::deque<Symbol> symbols_;
  Index kernels_;
  Index variables_;
};

}  // namespace devsan
