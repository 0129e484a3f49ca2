from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, f32
from xdsl.ir import Block, Operation, Region, SSAValue

from ttl_compiler.analysis.program import Program, unproven
from ttl_compiler.analysis.protocol import Protocol
from ttl_compiler.analysis.protocol.events import UnprovenError
from ttl_compiler.analysis.protocol.messages import deadlock
from ttl_compiler.analysis.protocol.simulation import simulate
from ttl_compiler.diagnostics import error
from ttl_compiler.dialects import ttl
from ttl_compiler.dialects.ttl.marks import NAME
from ttl_compiler.ir.dead_code import erase_dead_code, keep_only
from ttl_compiler.ir.folding import INDEX, FoldingBuilder
from ttl_compiler.ir.names import name_parameters
from ttl_compiler.ir.threads import ThreadKind, kernel_module, launch_grid, make_thread
from ttl_compiler.passes.base import Pass
from ttl_compiler.targets.ascendc import dialect as ascendc
from ttl_compiler.targets.ascendc.planning.needs import LOWERED


@dataclass(frozen=True)
class VerifyHandovers(Pass):
    """Prove that a cube core and its vector core never wait for each other for ever, and leave no slot full.

    It reads the two as threads, and their rings as buffers, for the verifier of `ttl-verify-protocol`.
    What that cannot decide passes.
    """

    name = "ascendc-verify-handovers"
    needs = (LOWERED.or_skip,)

    def run(self, module: ModuleOp) -> None:
        cube = ascendc.cube_of(module)
        if cube is None or cube.mixed is None or unproven(module):
            return
        vector = next(
            op for op in module.ops if isinstance(op, func.FuncOp) and ascendc.TASK not in op.attributes
        )
        grid = launch_grid(module)
        threads = [
            _thread("vector", vector, ThreadKind.READER, grid),
            _thread("cube", cube, ThreadKind.WRITER, grid),
        ]
        program = Program.unchecked(kernel_module([*threads], grid))
        name_parameters(program.module, [*ascendc.RINGS])  # Messages then use the buffers' names.
        try:
            protocol = Protocol(program)
            protocol.raise_thread_faults()
            outcomes = [simulate(system, protocol.depths, {}) for system in protocol.systems()]
        except UnprovenError:
            return
        for outcome in outcomes:
            if outcome.stuck:
                raise deadlock(program, outcome)
            if any(ring.used for rings in outcome.rings.values() for ring in rings.values()):
                raise error(
                    cube, "a block is handed over and never taken, so its producer would wait for ever"
                )


def _thread(name: str, source: Operation, kind: ThreadKind, grid: tuple[int, int]) -> func.FuncOp:
    """Its control flow, and a buffer call for each call on a ring."""
    body: Block = source.regions[0].clone().detach_block(0)
    body.add_ops([] if isinstance(body.last_op, func.ReturnOp) else [func.ReturnOp()])
    size = body.insert_arg(INDEX, 0)
    thread = func.FuncOp(name, ((INDEX,), ()), Region(body))
    thread.location, ops = source.location, list(body.walk())
    make_thread(thread, kind, (0,))
    build, rings = FoldingBuilder.at_start(body, source), dict[str, SSAValue]()
    for index, (ring, slots) in enumerate(ascendc.RINGS.items()):
        bind = build.add(ttl.BindOp(index, ttl.BufferType.of((1, 1), ttl.TileType(f32), slots)))
        bind.attributes[NAME], rings[ring] = StringAttr(ring), bind.cb
    core = build.calculate(
        build.calculate(build.value(ttl.CoreYOp()), "*", grid[0]), "+", build.value(ttl.CoreXOp())
    )
    for op in ops:
        if isinstance(op, ascendc.RingOp):
            calls = ttl.ACQUIRES if op.results else ttl.RELEASES
            FoldingBuilder.before(op).add(
                calls["consumer" if op.fills is None else "producer"](rings[op.ring.data])
            )
        if isinstance(op, ascendc.BlockIndexOp):
            op.result.replace_all_uses_with(core)
        elif isinstance(op, ascendc.ParameterOp | ascendc.CubeTensorOp) and op.result.type == INDEX:
            op.result.replace_all_uses_with(size)
    kinds = ttl.BindOp | ttl.SyncOp | ttl.CoreXOp | ttl.CoreYOp | ascendc.GetValueOp
    keep_only(thread, lambda op: isinstance(op, kinds))
    erase_dead_code(thread, ascendc.GetValueOp)
    return thread
