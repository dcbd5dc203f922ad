// Makes inputs, and compares results.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/semantics/form.h"

namespace semantics {

int BytesOf(Kind kind);

// Every pair of edge values, then seeded random ones. The recorded results depend on them.
std::vector<Sample> SamplesFor(const Form& form);

// PTX does not say which NaN an instruction gives, so all become one.
uint64_t Canonical(Kind kind, uint64_t bits);

bool Agree(const Form& form, uint64_t expected, uint64_t actual);

}  // namespace semantics
