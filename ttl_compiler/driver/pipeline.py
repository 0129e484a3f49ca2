"""The passes that `ttl-compile` runs: these first, then the `lowering` of the target's module here."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xdsl.passes import ModulePass


@dataclass(frozen=True)
class Options:
    target: str
    chip: str | None = None
    cores: int | None = None
    ub_blocks: int | None = None
    length: int | None = None
    checks: bool = False
    optimize: bool = True
    grow_rings: bool = True
    fast_math: bool = False


def pipeline(options: Options, *, elementwise: bool) -> list[ModulePass]:
    """Every pass from the input, TTL threads or an `elementwise` function, to the target's dialect."""
    from ttl_compiler.passes.fault_outline import OutlineFailures
    from ttl_compiler.passes.ttl_coalesce_dfb_acquires import CoalesceAcquires
    from ttl_compiler.passes.ttl_drop_attach import DropAttach
    from ttl_compiler.passes.ttl_insert_cb_sync import InsertSync
    from ttl_compiler.passes.ttl_insert_copy_wait import InsertCopyWait
    from ttl_compiler.passes.ttl_resolve_blocks import ResolveBlocks
    from ttl_compiler.passes.ttl_verify_protocol import VerifyProtocol

    return [
        *preparation(),
        *([_tiling(options)] if elementwise else []),
        DropAttach(),
        InsertCopyWait(),
        VerifyProtocol(target=options.target, chip=options.chip, checks=options.checks),
        ResolveBlocks(),
        InsertSync(),
        CoalesceAcquires(),
        *_target(options).lowering(options),
        *([OutlineFailures()] if options.checks else []),
    ]


def preparation() -> list[ModulePass]:
    """The passes that remove what only a front end's threads have. Every other pass relies on them."""
    from ttl_compiler.passes.ttl_drop_prints import DropPrints
    from ttl_compiler.passes.ttl_promote_variables import PromoteVariables

    return [DropPrints(), PromoteVariables()]


def finishing(options: Options) -> list[ModulePass]:
    """The passes that IR in the target's dialect may still need before it is printed."""
    return _target(options).finishing(options)


def _target(options: Options) -> ModuleType:
    return importlib.import_module(f"ttl_compiler.targets.{options.target}.pipeline")


def _tiling(options: Options) -> ModulePass:
    from ttl_compiler.frontends.linalg.ttl_tile_elementwise import TileElementwise

    return TileElementwise(
        options.target, options.chip, options.cores, options.ub_blocks, options.length, options.fast_math
    )
