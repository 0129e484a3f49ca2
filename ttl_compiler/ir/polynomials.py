"""Polynomials that more than one lowering uses. The highest power comes first."""

ERFC = (
    *(0.010664166, -0.06636979, 0.04639292, 0.097106434, -0.10291161),
    *(-0.17200623, 0.14574026, 0.55894274, 0.68716097, 0.51079136),
)
"""erfc(x) e^(x^2) / t in t - 1/2, where t = 2 / (2 + x): a least-squares fit on [0, 11], good to 5e-8."""
