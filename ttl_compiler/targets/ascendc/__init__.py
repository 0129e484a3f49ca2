"""AICore, through Ascend C."""

from ttl_compiler.target import Target
from ttl_compiler.targets.ascendc.chips import ASCEND_CHIPS

TARGET = Target("ascendc", ASCEND_CHIPS, keeps_padding=False, has_exact_matmul=True, run_time_checks={})
