// Everything that is compiled into the bitcode of instruction semantics.
// IWYU pragma: begin_keep
#include "instrument/lower/cpu/semantics/arithmetic.h"
#include "instrument/lower/cpu/semantics/compare.h"
#include "instrument/lower/cpu/semantics/convert.h"
#include "instrument/lower/cpu/semantics/integer.h"
#include "instrument/lower/cpu/semantics/matrix.h"
#include "instrument/lower/cpu/semantics/registers.h"
#include "instrument/lower/cpu/semantics/video.h"
// IWYU pragma: end_keep
