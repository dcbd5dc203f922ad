#include "runtime/core/modules.h"

#include <utility>

namespace devsan {

Module& Modules::Add(std::vector<std::string_view> images) {
  const std::scoped_lock lock(mutex_);
  Module& module = modules_.emplace_back();
  module.images = std::move(images);
  return module;
}

const Symbol& Modules::AddKernel(Module& module, const void* key, std::string name) {
  return Add(kernels_, module, key, std::move(name));
}

void Modules::AddVariable(Module& module, const void* key, std::string name) {
  Add(variables_, module, key, std::move(name));
}

const Symbol& Modules::Add(Index& index, Module& module, const void* key, std::string name) {
  const std::scoped_lock lock(mutex_);
  const Symbol* symbol = &symbols_.emplace_back(Symbol{&module, std::move(name)});
  index[symbol] = symbol;
  if (key == nullptr) return *symbol;
  // Several modules may hold one template's instance, under one key. The first is used.
  const Symbol*& known = index[key];
  if (known == nullptr || known->module->unloaded) known = symbol;
  return *symbol;
}

const Symbol* Modules::Find(const Index& index, const void* key) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = index.find(key);
  return entry == index.end() || entry->second->module->unloaded ? nullptr : entry->second;
}

}  // namespace devsan
