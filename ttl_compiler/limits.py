"""Bounds on the input, far above real use. Past one, the refusal is quick and names it."""

MAX_FILE_BYTES = 32 << 20
MAX_NESTING = 100
MAX_CORES = 4096
MAX_TENSORS = 1024
MAX_RANK = 16
MAX_OPEN_SIZE = 2**31 - 1
MAX_I64 = 1 << 23
"""The magnitude of an element of an `i64` argument. Sums and comparisons of two such are exact in f32."""
MAX_BLOCK_COUNT = 65535
MAX_TENSOR_BYTES = 4 << 30
"""All tensors of one run on this computer, counted as float32. Compiling has no such limit."""
MAX_PROFILE_RECORDS = 1 << 23
"""Past about this many, a profile loses records and says so."""
MAX_CALL_DEPTH = 64
"""Calls inside one another in a thread written in Python."""
MAX_THREAD_OPS = 50_000
"""The ops that one such thread becomes, its unrolled loops included."""
MAX_THREAD_STEPS = 150_000
"""The ops, calls and unrolled iterations that it takes to compile, with those of dropped attempts."""
