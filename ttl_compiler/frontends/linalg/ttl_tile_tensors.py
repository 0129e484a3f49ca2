from dataclasses import astuple, dataclass

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.analysis.functions import FUSED, plain_function
from ttl_compiler.analysis.sizes import tests_elements
from ttl_compiler.diagnostics import collect_diagnostics, remark, report
from ttl_compiler.frontends.linalg.flat import Kernel
from ttl_compiler.frontends.linalg.fusion import marked
from ttl_compiler.frontends.linalg.planning import FunctionPass, room_for
from ttl_compiler.frontends.linalg.programs import program_of
from ttl_compiler.frontends.linalg.ttl_fuse_tensors import FuseTensors
from ttl_compiler.ir.builder import Builder
from ttl_compiler.passes.base import named_target


@dataclass(frozen=True)
class TileTensors(FunctionPass):
    """Turn each kernel of a function over tensors into a reader, a compute thread and a writer.

    func.func @f(%x) {              %x = ttl.tensor "argument" ..
      %r = linalg.generic ..   =>   %out = ttl.tensor "result" ..
      return %r                     ttl.launch "kernel0"(%x, %out)
    }                               builtin.module @kernel0 { three threads }

    It chooses the tiles, the split over cores and the depth of buffers by the cycle model's estimate, for an
    open size of `length`. `ttl-fuse-tensors` runs first, unless it has. An elementwise function becomes the
    threads of a flat kernel: `ub-blocks` then gives the data blocks in a tile, and `length` the element
    count. `cores` limits the cores, `fast-math` takes cheaper formulas, and with `headroom` N the buffers get
    1/N of a core's memory. Threads are left alone.
    """

    name = "ttl-tile-tensors"

    def run(self, module: ModuleOp) -> None:
        if (function := plain_function(module)) is None:
            return
        options = self.options(function)
        with room_for(function), collect_diagnostics() as messages:
            if FUSED not in function.attributes and (kernel := Kernel.of(function, options)):
                flat = kernel.module(named_target(self.target, function), options)
                module.attributes |= flat.attributes
                ops = [flat.body.block.detach_op(thread) for thread in list(flat.ops)]
            else:
                if FUSED not in function.attributes:
                    FuseTensors(*astuple(self)).run(module)
                planner = self.planner(module, function)
                ops = program_of(planner, marked(planner))
        for message in dict.fromkeys(messages):
            report(message)
        for op in filter(tests_elements, function.walk()):
            remark(op, "this assert on elements is not checked: the kernel goes on where it would fail")
        for op in ops:
            Builder.before(function).add(op)
        module.body.block.erase_op(function)
