// Each thread updates a cell of its own. The result is the new value, inverted if the old one was wrong.
#define UPDATE(space, address, name, T, operands)                                          \
  FORM("atom." space "." name "." #T, EXACT, T, T, T, T, UNSIGNED(T) old; *(address) = a;  \
       asm volatile("atom." space "." name "." #T " %0, [%1], " operands ";"               \
                    : "=" LETTER(T)(old)                                                   \
                    : "l"(InOwnSpace(address)), IN(T, b), IN(T, c)                         \
                    : "memory");                                                           \
       d = old == a ? *(address) : ~*(address))
#define BOTH_SPACES(name, T, operands) \
  UPDATE("global", cell, name, T, operands) UPDATE("shared", SharedCell(), name, T, operands)
#define ATOMIC(name, T) BOTH_SPACES(name, T, "%2")
#define ATOMIC_BITS(name) ATOMIC(name, b32) ATOMIC(name, b64)
ATOMIC("add", u32) ATOMIC("add", u64) ATOMIC("add", f32) ATOMIC("add", f64) EACH_HALF(ATOMIC, "add.noftz")
EACH_LONG_INTEGER(ATOMIC, "min") EACH_LONG_INTEGER(ATOMIC, "max")
ATOMIC("inc", u32) ATOMIC("dec", u32)
ATOMIC_BITS("and") ATOMIC_BITS("or") ATOMIC_BITS("xor") ATOMIC_BITS("exch")
#define SWAP(name, T) BOTH_SPACES(name, T, "%2, %3")
EACH_WIDTH(SWAP, "cas")
