"""Tells libdevsan.so how a framework hands its memory out."""

from ctypes import c_char_p, c_uint64, c_void_p

from . import _runtime

# (address, size, the framework's name, stream): those bytes are an unwritten object of their own.
allocated = _runtime.function("framework_allocated", None, c_uint64, c_uint64, c_char_p, c_void_p)
# (address): the object that starts there ends. Call it before the memory can be handed out again.
freed = _runtime.function("framework_freed", None, c_uint64)
