"""Adds a section to a cubin. It stays valid for the driver and for NVIDIA's tools."""

import struct

# instrument/ptx/read/kept_ptx.cc reads it.
_NAME = b".devsan_ptx\0"
_PROGBITS = 1
# Name, type, flags, address, offset, size, link, info, alignment and entry size.
_SECTION = struct.Struct("<IIQQQQIIQQ")
# From e_shoff to e_shstrndx in the ELF header.
_TABLE = struct.Struct("<Q12sHH")
_TABLE_OFFSET = 0x28


def with_ptx(cubin: bytes, ptx: str) -> bytes:
    """ptxas keeps a copy of the PTX too, but without columns or comments."""
    start, between, count, names_index = _TABLE.unpack_from(cubin, _TABLE_OFFSET)
    table = cubin[start : start + count * _SECTION.size]
    sections = [list(fields) for fields in _SECTION.iter_unpack(table)]
    result = bytearray(cubin)

    def append(contents: bytes) -> list[int]:
        result.extend(bytes(-len(result) % 8) + contents)
        return [len(result) - len(contents), len(contents)]

    offset, size = sections[names_index][4:6]
    sections[names_index][4:6] = append(cubin[offset : offset + size] + _NAME)
    sections.append([size, _PROGBITS, 0, 0, *append(ptx.encode()), 0, 0, 1, 0])
    start, _ = append(b"".join(_SECTION.pack(*fields) for fields in sections))
    _TABLE.pack_into(result, _TABLE_OFFSET, start, between, count + 1, names_index)
    return bytes(result)
