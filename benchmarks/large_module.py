"""A valid module of any size, as tt-lang prints it. `python large_module.py GROUPS` writes one out.

The compute thread is straight-line code. Each group is 12 ops: two waits whose blocks are stored in the
opposite order. The reader and the writer are loops.
"""

import sys

TILE = "!ttcore.tile<32x32, bf16>"
BLOCK = f"tensor<1x1x{TILE}>"
RING = f"<[1, 1], {TILE}, 2>"


def large_module(groups: int) -> str:
    tiles = 2 * groups
    lines = [
        "module attributes {ttl.launch_grid = [1, 1]} {",
        *_mover("reader", 0, tiles),
        *_mover("writer", 1, tiles),
        f"  func.func @compute() attributes {{{_attributes('', 'compute')}}} {{",
        f"    %in = ttl.bind_cb{{cb_index = 0, block_count = 2}} : {RING}",
        f"    %out = ttl.bind_cb{{cb_index = 1, block_count = 2}} : {RING}",
    ]
    for first in range(0, 8 * groups, 8):
        lines += [*_acquire(first, "wait", "%in"), *_acquire(first + 2, "wait", "%in")]
        for target, source in ((first + 4, first + 3), (first + 6, first + 1)):
            lines += _acquire(target, "reserve", "%out")
            lines += [
                f"    ttl.store %{source}, %{target} : {BLOCK}, {BLOCK}",
                f"    ttl.cb_push %out : {RING}",
            ]
    return "\n".join([*lines, "    return", "  }", "}", ""])


def _attributes(tensors: str, kind: str) -> str:
    thread = f"ttl.kernel_thread = #ttkernel.thread<{kind}>"
    return f"ttl.base_cta_index = 2 : i32, ttl.crta_indices = [{tensors}], {thread}"


def _acquire(number: int, kind: str, buffer: str) -> list[str]:
    return [
        f"    %{number} = ttl.cb_{kind} {buffer} : {RING} -> {BLOCK}",
        f"    %{number + 1} = ttl.attach_cb %{number}, {buffer} : ({BLOCK}, !ttl.cb{RING}) -> {BLOCK}",
    ]


def _mover(name: str, index: int, tiles: int) -> list[str]:
    """Moves tensor `index` through buffer `index`, a tile at a time."""
    placement = "buffer = l1, grid = [1, 1], memory = interleaved"
    layout = f"#ttl.layout<shape = [32, {32 * tiles}], element_type = {TILE}, {placement}>"
    whole, part = f"tensor<1x{tiles}x{TILE}, {layout}>", f"tensor<1x1x{TILE}, {layout}>"
    acquire, release, direction = ("wait", "pop", "write") if index else ("reserve", "push", "read")
    ends = [("%part", part), ("%cb", f"!ttl.cb{RING}")]
    (source, source_type), (target, target_type) = ends[::-1] if index else ends
    handle = f"!ttl.transfer_handle<{direction}>"
    attributes = f"{_attributes(f'{index} : i32', 'noc')}, ttl.noc_index = {index} : i32"
    return [
        f"  func.func @{name}(%tensor: {whole}) attributes {{{attributes}}} {{",
        f"    %cb = ttl.bind_cb{{cb_index = {index}, block_count = 2}} : {RING}",
        *(f"    %c{number} = arith.constant {number} : index" for number in (0, 1, tiles)),
        f"    scf.for %i = %c0 to %c{tiles} step %c1 {{",
        *(f"  {line}" for line in _acquire(0, acquire, "%cb")),
        f"      %part = ttl.tensor_slice %tensor[%c0, %i] : {whole} -> {part}",
        f"      %copy = ttl.copy {source}, {target} : ({source_type}, {target_type}) -> {handle}",
        f"      ttl.wait %copy : {handle}",
        f"      ttl.cb_{release} %cb : {RING}",
        "    }",
        "    return",
        "  }",
    ]


if __name__ == "__main__":
    sys.stdout.write(large_module(int(sys.argv[1])))
