#include "runtime/calls/operations/notes/element_types.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "demangle/names.h"

namespace devsan {
namespace {

using Kind = ElementType::Kind;

struct ElementTypes {
  std::unordered_map<std::string, std::vector<ElementType>> of_parameters;  // By kernel.
  std::map<std::weak_ptr<Allocation>, ElementType, std::owner_less<>> of_allocations;
  size_t size_after_sweep = 0;
};

// Zero unless `type` is a number, or a vector of two or four.
uint32_t SizeOfNumber(std::string_view type) {
  constexpr auto kNumbers = std::to_array<std::pair<std::string_view, uint32_t>>({
      {"bool", 1},
      {"char", 1},
      {"signed char", 1},
      {"short", 2},
      {"__half", 2},
      {"__nv_bfloat16", 2},
      {"int", 4},
      {"float", 4},
      {"long", 8},
      {"long long", 8},
      {"longlong", 8},
      {"double", 8},
  });
  constexpr std::string_view kHipVector = "HIP_vector_type<";
  uint32_t lanes = 1;
  if (type.starts_with(kHipVector) && (type.ends_with(", 2u>") || type.ends_with(", 4u>"))) {
    lanes = type[type.size() - 3] - '0';
    type = type.substr(kHipVector.size(), type.rfind(',') - kHipVector.size());
  } else if (type.ends_with('2') || type.ends_with('4')) {
    lanes = type.back() - '0';
    type.remove_suffix(1);
    if (type.starts_with('u')) type.remove_prefix(1);
  }
  if (type.starts_with("unsigned ")) type.remove_prefix(type.find(' ') + 1);
  for (const auto [name, size] : kNumbers) {
    if (type == name) return lanes * size;
  }
  return 0;
}

// Unknown unless a kernel can write through a parameter of this type.
ElementType PointeeOf(std::string_view type) {
  if (!type.ends_with('*')) return {};
  type.remove_suffix(1);
  if (type.ends_with(" volatile")) type = type.substr(0, type.rfind(' '));
  if (type == "void" || type.ends_with(" const")) return {};
  const uint32_t size = type.ends_with('*') ? sizeof(void*) : SizeOfNumber(type);
  return {size != 0 ? Kind::kNumber : Kind::kRecord, size};
}

// One for each parameter, or none if the name does not list them.
std::vector<ElementType> PointeesOf(const abi::KernelSignature& kernel) {
  const std::string name = Demangle(kernel.name, DemangleMode::kFull);
  std::vector<ElementType> types;
  if (!name.ends_with(')')) return types;
  size_t end = name.size() - 1;
  int depth = 1;
  for (size_t at = end; depth != 0 && at-- != 0;) {
    const char c = name[at];
    if (c == ')' || c == '>') ++depth;
    if (c == '(' || c == '<') --depth;
    if (depth != 0 && (depth != 1 || c != ',')) continue;
    const size_t begin = std::min(name.find_first_not_of(' ', at + 1), end);
    types.push_back(PointeeOf(std::string_view(name).substr(begin, end - begin)));
    end = at;
  }
  if (types.size() != kernel.parameters.size()) types.clear();
  std::ranges::reverse(types);
  return types;
}

}  // namespace

void NoteElementTypes(Runtime& runtime, const abi::KernelSignature& kernel,
                      std::string_view parameters) {
  auto& known = runtime.StateOf<ElementTypes>();
  const auto [entry, is_new] = known.of_parameters.try_emplace(kernel.name);
  if (is_new) entry->second = PointeesOf(kernel);
  for (size_t i = 0; i < std::min(entry->second.size(), kernel.parameters.size()); ++i) {
    const ElementType type = entry->second[i];
    const uint32_t offset = kernel.parameters[i].offset;
    uint64_t pointer = 0;
    if (type.kind == Kind::kUnknown || offset + sizeof pointer > parameters.size()) continue;
    std::memcpy(&pointer, &parameters[offset], sizeof pointer);
    const std::shared_ptr<Allocation> allocation = runtime.allocations.Find(pointer, false);
    if (!allocation) continue;
    // What holds several types is like a struct.
    ElementType& noted = known.of_allocations.try_emplace(allocation, type).first->second;
    if (noted != type) noted = {Kind::kRecord};
  }
  if (known.of_allocations.size() > 2 * known.size_after_sweep) {
    std::erase_if(known.of_allocations, [](const auto& one) { return one.first.expired(); });
    known.size_after_sweep = known.of_allocations.size();
  }
}

ElementType ElementTypeOf(Runtime& runtime, const std::shared_ptr<Allocation>& allocation) {
  const auto& types = runtime.StateOf<ElementTypes>().of_allocations;
  const auto found = types.find(allocation);
  return found != types.end() ? found->second : ElementType();
}

}  // namespace devsan
