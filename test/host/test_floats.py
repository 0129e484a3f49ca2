"""The C++ conversions between f32, f16 and bf16, against NumPy."""

import ctypes

import numpy as np
import pytest

from ttl_compiler.arrays import round_to
from ttl_compiler.host.build import Library, build

SOURCE = """#include "ttl/floats.h"
extern "C" [[gnu::visibility("default")]] void convert(float* f16, float* bf16, int count) {
    for (int i = 0; i < count; ++i) f16[i] = ttl::from_f16(ttl::to_f16(f16[i]));
    for (int i = 0; i < count; ++i) bf16[i] = ttl::from_bf16(ttl::to_bf16(bf16[i]));
}
"""


@pytest.mark.filterwarnings("ignore:invalid value")
def test_conversions_round_to_nearest_even(tmp_path):
    with build("ttmetal", tmp_path, [Library("conversions", SOURCE)]) as (_, (library,)):
        convert = ctypes.CDLL(str(library)).convert
    # Every tie of both formats, with its two neighbours.
    ties = np.arange(2**20, dtype=np.uint32) << 12
    values = np.concatenate([ties - 1, ties, ties + 1]).view(np.float32)
    f16, bf16 = values.copy(), values.copy()
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (f16, bf16)]
    convert(*pointers, values.size)
    for got, dtype in [(f16, "f16"), (bf16, "bf16")]:
        np.testing.assert_array_equal(got, round_to(values, dtype).astype(np.float32))
