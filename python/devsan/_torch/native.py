"""The functions of runtime/api/python that serve PyTorch."""

from ctypes import CFUNCTYPE, c_bool, c_char_p, c_int, c_int64, c_uint64

from devsan._runtime import function

Replayer = CFUNCTYPE(None, c_int64)
# The operator's name, its device and stream, and the words of its operands.
_OPERATOR = (c_uint64, c_int, c_uint64, c_uint64, c_int64)

begin_operator = function("begin_operator", c_int, *_OPERATOR)
capture_operator = function("capture_operator", c_int, *_OPERATOR, Replayer, c_int64)
checks_framework = function("checks_framework", c_bool)
end_operator = function("end_operator", c_int, *_OPERATOR, c_bool)
free_buffers = function("free_buffers", None, c_uint64)
keep_name = function("keep_name", c_uint64, c_char_p)
maps_memory = function("maps_memory", c_bool)
operator_failed = function("operator_failed", None, c_uint64, c_char_p)
refuse = function("refuse", None, c_char_p)
restored = function("framework_restored", None, c_uint64, c_uint64, c_char_p)
take_dropped_operator = function("take_dropped_operator", c_int64)
trust_kernels = function("trust_kernels", None, c_char_p)
watch_allocators = function("watch_torch_allocators", c_bool)

# Bits of what begin_operator gives.
IS_CAPTURED, HAS_RIVALS, HAS_UNWRITTEN = 1, 2, 4

# The values of Use in runtime/streams/trusted.h.
READ, WRITE, UPDATE, MOVE = range(4)
