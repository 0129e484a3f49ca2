from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, UnitAttr

from ttl_compiler.analysis.functions import FUSED, plain_function
from ttl_compiler.diagnostics import collect_diagnostics
from ttl_compiler.frontends.linalg.flat import Kernel
from ttl_compiler.frontends.linalg.fusion import Fusion, mark
from ttl_compiler.frontends.linalg.planning import FunctionPass, room_for


@dataclass(frozen=True)
class FuseTensors(FunctionPass):
    """Mark the values of a function over tensors that go to memory, with the kernel that writes each.

    %h = linalg.matmul ..              %h = linalg.matmul ..
    %a = linalg.generic (gelu %h)  =>  %a = linalg.generic {ttl.kernels = array<i64: 0>} (gelu %h)
    %o = linalg.matmul %a, ..          %o = linalg.matmul {ttl.kernels = array<i64: 1>} %a, ..

    Every other value is computed inside the kernels that need it. The cycle model's estimate decides, but a
    value that is larger than every argument and result stays on the core. An elementwise function is one
    kernel, and is left alone. The options are those of `ttl-tile-tensors`.
    """

    name = "ttl-fuse-tensors"

    def run(self, module: ModuleOp) -> None:
        if (function := plain_function(module)) is None:
            return
        # What there is to say of an op is said when it is tiled.
        with room_for(function), collect_diagnostics():
            if Kernel.of(function, self.options(function)) is None:
                mark(function, Fusion(self.planner(module, function)).groups)
                function.attributes[FUSED] = UnitAttr()
