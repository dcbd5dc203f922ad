#include "verify.h"

bool CountsUp(const int* numbers, int count) {
  for (int i = 0; i < count; ++i) {
    if (numbers[i] != i) return false;
  }
  return true;
}
