"""How the elements of a flat tensor are shared among cores, and each share cut into tiles.

The names are those of the Ascend C guide's "Tail Cores and Tail Blocks". Unlike the formulas printed
there, this rule covers every element exactly once and launches no core that has nothing to do.
"""

from dataclasses import dataclass

from ttl_compiler.diagnostics import InputError
from ttl_compiler.integers import ceil_div

MAX_LENGTH = 1 << 60
"""Up to here the byte offset of any element fits a signed 64-bit integer."""


@dataclass(frozen=True)
class CoreGroup:
    """Cores with equal shares. Lengths count elements, before the last core is cut at the tensor's end."""

    cores: int
    length: int
    """Each core's share: `tiles * tile_length + last_tile_length`."""
    tiles: int
    """The full tiles in a share."""
    tile_length: int
    """0 where a share has no full tile."""
    last_tile_length: int
    """What the full tiles leave over. 0 means that there is no last tile."""


@dataclass(frozen=True)
class Tiling:
    """The former cores come first, and each has one aligned unit more than a tail core."""

    total_length: int
    former: CoreGroup
    tail: CoreGroup

    @property
    def cores(self) -> int:
        """How many cores to launch."""
        return self.former.cores + self.tail.cores

    def span(self, core: int) -> tuple[int, int]:
        """The first element and the element count of `core`, cut at the tensor's end."""
        formers = min(core, self.former.cores)
        start = min(formers * self.former.length + (core - formers) * self.tail.length, self.total_length)
        group = self.former if core < self.former.cores else self.tail
        return start, min(group.length, self.total_length - start)

    def to_json(self) -> dict[str, int]:
        """The "tiling" of program.json, which has the fields of the emitted `TilingData` in their order."""
        fields = {"totalLength": self.total_length, "blockDim": self.cores}
        for name, group in ("former", self.former), ("tail", self.tail):
            fields |= {
                f"{name}Num": group.cores,
                f"{name}Length": group.length,
                f"{name}TileNum": group.tiles,
                f"{name}TileLength": group.tile_length,
                f"{name}LastTileLength": group.last_tile_length,
            }
        return fields


def compute_tiling(length: int, *, cores: int, align: int, tile_length: int) -> Tiling:
    """Share `length` elements among at most `cores` cores, in tiles of `tile_length` elements.

    Every core and every tile starts at a multiple of `align` elements: on an AICore that is 32 bytes,
    so 16 for f16 and 8 for f32.

    >>> tiling = compute_tiling(1999, cores=8, align=16, tile_length=96)
    >>> tiling.former
    CoreGroup(cores=5, length=256, tiles=2, tile_length=96, last_tile_length=64)
    >>> tiling.span(7)
    (1760, 239)
    """
    if not 0 <= length <= MAX_LENGTH:
        raise InputError.at(None, f"the length is {length}, but must be from 0 to 2^60")
    for name, value in ("cores", cores), ("align", align), ("tile_length", tile_length):
        if value < 1:
            raise InputError.at(None, f"{name} is {value}, but must be at least 1")
    if tile_length % align:
        raise InputError.at(None, f"tile_length is {tile_length}, but must be a multiple of {align}")

    def group(count: int, share: int) -> CoreGroup:
        tiles, last = divmod(share, tile_length)
        return CoreGroup(count, share, tiles, tile_length if tiles else 0, last)

    if length == 0:
        return Tiling(0, group(0, 0), group(0, 0))
    units = ceil_div(length, align)
    used = min(cores, units)
    each, extra = divmod(units, used)
    return Tiling(length, group(extra, (each + 1) * align), group(used - extra, each * align))
