// The device runtime's functions for a grid's barrier, which Numba calls. A cubin holds them only
// as machine code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace devsan::ptx {

// Adds a file with weak definitions of them, if one of `texts` names them.
void AddGridFunctions(std::vector<std::string>& texts, uint32_t architecture);

}  // namespace devsan::ptx
