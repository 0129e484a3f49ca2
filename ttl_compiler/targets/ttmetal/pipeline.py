"""From synchronised TTL threads to the `ttkernel` dialect."""

from xdsl.passes import ModulePass

from ttl_compiler.passes.ttl_verify_rewrites import VerifyRewrites
from ttl_compiler.target import Options
from ttl_compiler.targets.ttmetal.passes.convert_ttl_to_ttkernel import ConvertToTTKernel, placement
from ttl_compiler.targets.ttmetal.passes.ttkernel_insert_inits import InsertInits
from ttl_compiler.targets.ttmetal.passes.ttkernel_merge_barriers import MergeBarriers
from ttl_compiler.targets.ttmetal.passes.ttkernel_share_buffers import ShareBuffers
from ttl_compiler.targets.ttmetal.passes.ttkernel_sink_first_barrier import SinkFirstBarrier
from ttl_compiler.targets.ttmetal.passes.ttl_batch_loops import BatchLoops
from ttl_compiler.targets.ttmetal.passes.ttl_cheapen_arithmetic import CheapenArithmetic
from ttl_compiler.targets.ttmetal.passes.ttl_check_marks import CheckMarks
from ttl_compiler.targets.ttmetal.passes.ttl_fit_rings import FitRings
from ttl_compiler.targets.ttmetal.passes.ttl_flush_writes import FlushWrites
from ttl_compiler.targets.ttmetal.passes.ttl_merge_buffers import MergeBuffers
from ttl_compiler.targets.ttmetal.passes.ttl_share_reads import ShareReads
from ttl_compiler.targets.ttmetal.passes.ttl_sink_copy_waits import SinkCopyWaits


def lowering(options: Options) -> list[ModulePass]:
    optimize, fast_math = options.optimize, options.fast_math
    return [
        MergeBuffers(options.chip),
        FitRings(chip=options.chip, grow=options.grow_rings),
        *(
            [SinkCopyWaits(), ShareReads(options.chip), FlushWrites(), CheapenArithmetic(fast_math)]
            if optimize
            else []
        ),
        *placement(options.chip, optimize, fast_math),
        BatchLoops(options.chip, options.grow_rings) if optimize else CheckMarks(options.chip),
        VerifyRewrites(fifo=True),
        ConvertToTTKernel(options.chip, optimize, prepare=False, fast_math=fast_math),
        *finishing(options),
    ]


def finishing(options: Options) -> list[ModulePass]:
    barriers = [MergeBarriers(), SinkFirstBarrier()] if options.optimize else []
    return [ShareBuffers(), InsertInits(options.optimize), *barriers]
