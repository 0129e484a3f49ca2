from dataclasses import dataclass

from ttl_compiler.frontends.linalg.ttl_tile_tensors import TileTensors


@dataclass(frozen=True)
class TileElementwise(TileTensors):
    """Another name for `ttl-tile-tensors`."""

    name = "ttl-tile-elementwise"
