"""The parameter of streaming.cuh: what the caches are told about data that is read once."""

from tunedinia_power.apps.contract import Config, Parameter
from tunedinia_power.gpu.limits import DeviceLimits

_EVICT_FIRST = 1


def load_hint(data: str) -> Parameter:
    labels = ("none", "evict first", "skip L1", "skip L1 and fetch 256 bytes")
    return Parameter.choice("load_hint", labels, f"what the caches are told about {data}")


def hint_fits(config: Config, load_bytes: int, device: DeviceLimits) -> bool:
    """Elsewhere, the hints that skip L1 would be other spellings of evicting first."""
    return config["load_hint"] <= _EVICT_FIRST or (load_bytes == 16 and device.compute_capability >= 80)
