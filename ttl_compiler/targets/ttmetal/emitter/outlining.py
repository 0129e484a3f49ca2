"""Keeps the code of a long kernel small, with one copy of each function of the API, which tt-metal inlines.

ttnn has 69 KiB for a core's five binaries together, and Wormhole's reader runs from 16 KiB. The host model
does not define KERNEL_BUILD, so it skips the copies and still reports each call at its own line.
"""

from string import ascii_lowercase

from xdsl.dialects import func

from ttl_compiler.diagnostics import warn
from ttl_compiler.ir.threads import is_compute
from ttl_compiler.targets.cpp.lines import Listing
from ttl_compiler.targets.ttmetal.dialect import CallOp, api

_COMPUTE_BYTES, _MOVER_BYTES = 53 << 10, 16 << 10
_INLINE_BYTES, _OUTLINED_BYTES = 250, 12
"""About the most that an inlined call takes, and the least that any does, as SFPI 6.12 builds them."""
_BEFORE = """\
// Inlined, the calls of this kernel might not fit the room for its code.
namespace outlined {{

#ifdef KERNEL_BUILD
#define TTL_ONE_COPY __attribute__((noinline, noclone))
{}
__attribute__((optimize("Os")))
#endif
"""
_AFTER = "\n}  // namespace outlined\n\nvoid kernel_main() { outlined::kernel_main(); }\n"


def outlined(body: Listing, thread: func.FuncOp) -> Listing:
    """A long kernel goes in a namespace, where the copies hide the functions that they call."""
    calls = [op.function for op in thread.walk() if isinstance(op, CallOp) and not op.results]
    room = _COMPUTE_BYTES if is_compute(thread) else _MOVER_BYTES
    if len(calls) * _INLINE_BYTES <= room:
        return body
    if len(calls) * _OUTLINED_BYTES > room:
        warn(
            thread,
            f"this thread has {len(calls)} calls of tt-metal, so ttnn may refuse its code as too large: "
            "use loops, or split the kernel",
        )
    copies = "".join(_copy(function) for function in sorted(set(calls)) if function.name not in api.HELPERS)
    return body.between(_BEFORE.format(copies), _AFTER)


def _copy(function: api.Function) -> str:
    name, arguments = function.name, ascii_lowercase[: len(function.parameters)]
    pairs = zip(function.parameters, arguments, strict=True)
    parameters = ", ".join(f"{api.cpp_type(letter)} {argument}" for letter, argument in pairs)
    template, options = ("template <auto... T> ", "<T...>") if any(function.templates) else ("", "")
    body = f"{{ ::{name}{options}({', '.join(arguments)}); }}"
    if "t" in function.parameters:
        # A function would not hide tt-metal's, which the accessor's type finds.
        return f"constexpr auto {name} = []({parameters}) TTL_ONE_COPY {body};\n"
    return f"{template}TTL_ONE_COPY static void {name}({parameters}) {body}\n"
