#include "runtime/calls/frameworks/operand_words.h"

#include <algorithm>
#include <utility>

namespace devsan::calls {

Operand OperandWords::ToOperand() const {
  Operand operand{
      name, static_cast<Use>(use), reinterpret_cast<const void*>(pointer), element_size, {}};
  const int64_t* sizes = &rank + 1;
  const int64_t* strides = sizes + rank;
  std::vector<std::pair<int64_t, int64_t>> dimensions;
  for (int64_t i = 0; i < rank; ++i) {
    if (sizes[i] == 0) return operand;
    if (sizes[i] != 1 && strides[i] != 0) dimensions.emplace_back(strides[i], sizes[i]);
  }
  // From the smallest stride up, a dense tensor is one run however it is permuted.
  std::ranges::sort(dimensions);
  auto next = dimensions.begin();
  if (offsets != nullptr) {
    operand.shape = Shape::Indices({offsets, offsets + offset_count});
  } else {
    int64_t run = 1;
    for (; next != dimensions.end() && next->first == run; ++next) run *= next->second;
    operand.shape = Shape::Elements(run);
  }
  for (; next != dimensions.end(); ++next) {
    operand.shape = operand.shape.Repeated(next->second, next->first);
  }
  return operand;
}

std::vector<OperandWords*> SplitOperands(std::span<int64_t> words) {
  std::vector<OperandWords*> operands;
  while (!words.empty()) {
    const OperandWords* operand =
        operands.emplace_back(reinterpret_cast<OperandWords*>(words.data()));
    words = words.subspan(sizeof(OperandWords) / sizeof(int64_t) + 2 * operand->rank);
  }
  return operands;
}

}  // namespace devsan::calls
