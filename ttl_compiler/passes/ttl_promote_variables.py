from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttl_compiler.analysis.program import Program, thread_functions


@dataclass(frozen=True)
class PromoteVariables(ModulePass):
    """Turn annotated variables, which tt-lang keeps in a `memref`, into values.

    %k = memref.alloca() : memref<1xi64>
    memref.store %zero, %k[%c0]
    scf.for .. {                               scf.for .. iter_args(%k = %zero) {
      %old = memref.load %k[%c0]         =>      %new = arith.addi %k, %one
      %new = arith.addi %old, %one               scf.yield %new
      memref.store %new, %k[%c0]               }
    }
    """

    name = "ttl-promote-variables"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for thread in thread_functions(op):
            if any(inner.name == "memref.alloca" for inner in thread.walk()):
                # Few kernels have variables, and the others should not wait for this import.
                from ttl_compiler.passes.rewrites.memrefs import promote

                Program.of(op)
                promote(thread)
