"""How the addresses of a warp fall on lines of the cache and on banks of shared memory."""

import numpy as np

from tunedinia_power.predict.models.ptx.lanes import Lanes, Words

SECTOR_BYTES, LINE_BYTES = 32, 128

_BANKS = 32
_TEXTURE_PITCH = 2**20


def distinct(warps: Words, units: Words) -> tuple[Words, Words]:
    """The different pairs of a warp and a unit of memory."""
    pairs = np.sort(units % 2**52 | warps << 52)
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return pairs >> 52, pairs % 2**52


def shared_passes(warps: Words, elements: Words, width: int) -> int:
    """Each warp takes as many as its most crowded bank has elements. `width` is that of an element, in words."""
    banks = max(1, _BANKS // width)
    crowding = np.bincount(warps * banks + elements % banks, minlength=(warps.max(initial=0) + 1) * banks)
    return int(crowding.reshape(-1, banks).max(axis=1).sum())


def texel_addresses(lanes: Lanes, operands: tuple[str, ...]) -> Words:
    """`operands` are a texture and its coordinates."""
    return 4 * (lanes.address(operands[1:2]) + _TEXTURE_PITCH * lanes.address(operands[2:3]))
