"""From synchronised TTL threads to one Ascend C kernel."""

from xdsl.passes import ModulePass

from ttl_compiler.passes.ttl_verify_rewrites import VerifyRewrites
from ttl_compiler.target import Options
from ttl_compiler.targets.ascendc.passes.ascendc_bypass_l2 import BypassL2
from ttl_compiler.targets.ascendc.passes.ascendc_insert_barriers import InsertBarriers
from ttl_compiler.targets.ascendc.passes.ascendc_pipeline_handovers import PipelineHandovers
from ttl_compiler.targets.ascendc.passes.ascendc_split_tasks import SplitTasks
from ttl_compiler.targets.ascendc.passes.ascendc_verify_handovers import VerifyHandovers
from ttl_compiler.targets.ascendc.passes.convert_ttl_to_ascendc import ConvertToAscendC
from ttl_compiler.targets.ascendc.passes.ttl_fit_ub import FitUB
from ttl_compiler.targets.ascendc.passes.ttl_forward_sums import ForwardSums
from ttl_compiler.targets.ascendc.passes.ttl_merge_threads import MergeThreads
from ttl_compiler.targets.ascendc.passes.ttl_split_cube import SplitCube
from ttl_compiler.targets.ascendc.passes.ttl_widen_blocks import WidenBlocks


def lowering(options: Options) -> list[ModulePass]:
    return [
        ForwardSums(),
        SplitCube(options.chip),
        *([WidenBlocks(options.chip)] if options.optimize else []),
        FitUB(options.chip, options.optimize, options.fast_math),
        MergeThreads(),
        VerifyRewrites(),
        *([BypassL2(), PipelineHandovers()] if options.optimize else []),
        ConvertToAscendC(options.chip, options.optimize, options.fast_math),
        VerifyHandovers(),
        *finishing(options),
    ]


def finishing(options: Options) -> list[ModulePass]:
    return [InsertBarriers(), SplitTasks()]
