#include "runtime/host/modules.h"

#include <dlfcn.h>

#include <utility>

namespace devsan {

const Symbol& Module::Kernel(const std::string& name, const void* host_function) {
  const std::scoped_lock lock(mutex);
  return kernels.try_emplace(name, Symbol{this, name, host_function}).first->second;
}

Module& Modules::Add(std::vector<std::string_view> images) {
  const std::scoped_lock lock(mutex_);
  Module& module = modules_.emplace_back();
  module.images = std::move(images);
  return module;
}

std::vector<const Module*> Modules::Loaded() const {
  const std::scoped_lock lock(mutex_);
  std::vector<const Module*> loaded;
  for (const Module& module : modules_) {
    if (!module.unloaded) loaded.push_back(&module);
  }
  return loaded;
}

void Modules::Trust(std::string_view part) {
  for (const Module* module : Loaded()) {
    Dl_info file{};
    if (part.empty() || (dladdr(module->images.front().data(), &file) != 0 &&
                         std::string_view(file.dli_fname).find(part) != std::string_view::npos)) {
      module->is_trusted = true;
    }
  }
}

const Symbol& Modules::AddKernel(Module& module, const void* key, const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return Add(kernels_, key, module.Kernel(name, key));
}

void Modules::AddVariable(Module& module, const void* key, std::string name) {
  const std::scoped_lock lock(mutex_);
  Add(variables_, key, symbols_.emplace_back(Symbol{&module, std::move(name)}));
}

const Symbol& Modules::Add(Index& index, const void* key, const Symbol& symbol) {
  const Symbol* added = index[&symbol] = &symbol;
  if (key == nullptr) return *added;
  // Several modules may hold one template's instance, under one key. The first is used.
  const Symbol*& known = index[key];
  if (known == nullptr || known->module->unloaded) known = added;
  return *added;
}

const Symbol* Modules::Find(const Index& index, const void* key) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = index.find(key);
  return entry == index.end() || entry->second->module->unloaded ? nullptr : entry->second;
}

}  // namespace devsan
