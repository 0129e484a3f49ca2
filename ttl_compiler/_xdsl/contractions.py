"""The loops and the indexing maps of the named `linalg` ops that reduce."""

from collections.abc import Sequence

from xdsl.ir.affine import AffineExpr, AffineMap

CONTRACTIONS = {
    "dot": "k,k,",
    "matvec": "mk,k,m",
    "vecmat": "k,kn,n",
    "matmul": "mk,kn,mn",
    "matmul_transpose_a": "km,kn,mn",
    "matmul_transpose_b": "mk,nk,mn",
    "batch_matvec": "bmk,bk,bm",
    "batch_vecmat": "bk,bkn,bn",
    "batch_matmul": "bmk,bkn,bmn",
    "batch_matmul_transpose_a": "bkm,bkn,bmn",
    "batch_matmul_transpose_b": "bmk,bnk,bmn",
    "conv_1d_ncw_fcw": "ncY,fch,nfy",
    "conv_2d_nchw_fchw": "ncYX,fchw,nfyx",
    "conv_2d_nhwc_hwcf": "nYXc,hwcf,nyxf",
    "conv_2d_nhwc_fhwc": "nYXc,fhwc,nyxf",
    "conv_2d_ngchw_fgchw": "ngcYX,fgchw,ngfyx",
    "conv_2d_ngchw_gfchw": "ngcYX,gfchw,ngfyx",
    "conv_2d_nhwgc_gfhwc": "nYXgc,gfhwc,nyxgf",
    "depthwise_conv_2d_nchw_chw": "ncYX,chw,ncyx",
    **dict.fromkeys(("pooling_ncw_sum", "pooling_ncw_max"), "ncY,h,ncy"),
    **dict.fromkeys(("pooling_nchw_sum", "pooling_nchw_max"), "ncYX,hw,ncyx"),
}
"""The axes of each operand, as for `einsum`. `Y` slides a window `h` along `y`, and `X` one `w` along `x`."""
_WINDOWS = {"Y": "yh", "X": "xw"}


def loops_of(name: str) -> tuple[str, str]:
    """The parallel ones, and the reductions."""
    *inputs, result = CONTRACTIONS[name].split(",")
    return result, "".join(axis for axis in inputs[1] if axis not in result)


def maps_of(name: str, strides: Sequence[int], dilations: Sequence[int]) -> list[AffineMap]:
    """One stride or dilation stands for all."""
    loops = "".join(loops_of(name))

    def index(axis: str) -> AffineExpr:
        if axis not in _WINDOWS:
            return AffineExpr.dimension(loops.index(axis))
        (place, offset), at = map(index, _WINDOWS[axis]), -(axis == "X")
        return place * strides[at] + offset * dilations[at]

    return [AffineMap(len(loops), 0, tuple(map(index, own))) for own in CONTRACTIONS[name].split(",")]
