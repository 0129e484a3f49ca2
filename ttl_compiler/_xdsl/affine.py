"""Semi-affine maps, which multiply and divide by symbols."""

from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr, AffineExpr
from xdsl.parser import affine_parser
from xdsl.utils.mlir_lexer import MLIRToken

_KINDS = {
    "*": AffineBinaryOpKind.Mul,
    "floordiv": AffineBinaryOpKind.FloorDiv,
    "ceildiv": AffineBinaryOpKind.CeilDiv,
    "mod": AffineBinaryOpKind.Mod,
}


def combined(left: AffineExpr, operator: str, right: AffineExpr) -> AffineExpr:
    try:
        return AffineExpr.binary(_KINDS[operator], left, right)
    except NotImplementedError:
        return AffineBinaryOpExpr(_KINDS[operator], left, right)


class AffineParser(affine_parser.AffineParser):
    def _create_binop_expr(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        if binop.text not in _KINDS:
            return super()._create_binop_expr(lhs, rhs, binop)
        if rhs.used_dims() and (binop.text != "*" or lhs.used_dims()):
            self.raise_error("an affine map multiplies and divides only by constants and symbols", binop.span)
        if binop.text != "*" and isinstance(rhs, AffineConstantExpr) and rhs.value < 1:
            self.raise_error("a divisor in an affine map must be positive", binop.span)
        return combined(lhs, binop.text, rhs)
