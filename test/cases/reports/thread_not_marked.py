"""A function of buffer ops lacks `ttl.kernel_thread`. The error must say so, not speak of
elementwise functions.
"""

TENSORS = {}
ERROR = r"kernel_thread"
