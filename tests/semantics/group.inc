// Defines the kernel and the Group for the list of forms in the file FORMS. A form is written as
//
//   FORM(name, tolerance, result, first, second, third, statements that set d from a, b and c)
namespace GROUP {

__global__ void Kernel(int form, const Sample* samples, uint64_t* results, uint64_t* cells) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  [[maybe_unused]] uint64_t* const cell = &cells[thread];
  [[maybe_unused]] const auto [a, b, c] = samples[thread];
  uint64_t d = 0;
  int next = 0;
#define FORM(name, tolerance, result, first, second, third, ...) \
  if (form == next++) {                                          \
    __VA_ARGS__;                                                 \
    goto done;                                                   \
  }
#include FORMS
#undef FORM
done:
  results[thread] = d;
}

const Form kForms[] = {
#define FORM(name, tolerance, result, first, second, third, ...) \
  {name, tolerance, KIND(result), {KIND(first), KIND(second), KIND(third)}},
#include FORMS
#undef FORM
};

Group Describe() { return {SPELL(GROUP), Kernel, {std::begin(kForms), std::end(kForms)}}; }

}  // namespace GROUP

#undef GROUP
#undef FORMS
