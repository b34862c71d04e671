"""The physics of a fake GPU: one queue of work, the power that it draws, and a power cap that acts late."""

import math
import random
from bisect import bisect_right
from dataclasses import dataclass, field

TOP_CLOCK_MHZ = 1980


class VirtualClock:
    """Time passes only in `sleep`."""

    UNIX_ORIGIN_S = 1_700_000_000.0

    def __init__(self):
        self.time_s = 10.0
        self._timers = []

    def now_s(self):
        return self.time_s

    def unix_s(self):
        return self.UNIX_ORIGIN_S + self.time_s

    def sleep(self, seconds):
        end_s = self.time_s + max(0.0, seconds)
        while self._timers and (timer := min(self._timers, key=lambda each: each[0]))[0] <= end_s:
            self.time_s = max(self.time_s, timer[0])
            timer[0] = math.inf
            timer[2]()
            timer[0] = self.time_s + timer[1]
        self.time_s = max(self.time_s, end_s)

    def spin(self, seconds):
        self.sleep(seconds)

    def repeat_in_background(self, action, interval_s):
        timer = [self.time_s + interval_s, interval_s, action]
        self._timers.append(timer)
        return lambda: self._timers.remove(timer)


@dataclass(frozen=True)
class Load:
    """One piece of work at the top clock."""

    seconds: float
    watts: float
    stateful: bool = False
    """A graph reruns the kernel's function at every launch, instead of remembering this load."""


@dataclass
class FakeGpu:
    uuid: str = "11111111-2222-3333-4444-555555555555"
    pci_bus_id: str = "0000:18:00.0"
    name: bytes = b"NVIDIA H100 80GB HBM3"
    l2_bytes: int = 50 * 2**20
    idle_w: float = 130.0
    limit_w: float = 700.0
    noise: float = 0.003
    cap_delay_s: float = 0.5
    cap_release_s: float = 0.0
    """The cap slows lighter work too, for this long after a heavy load."""
    wake_s: float = 0.0
    """For this long after a rest of a second, work runs at a sixth of its speed."""
    core_lock_mhz: int | None = None
    memory_lock_mhz: int | None = None
    highest_granted_mhz: int = TOP_CLOCK_MHZ

    # What NVML answers. `missing` holds names of its functions, and "instant" for that field's own status.
    missing: set[str] = field(default_factory=set)
    not_ready: set[str] = field(default_factory=set)
    sample_period_s: float = 0.02
    sample_mean_s: float | None = None
    """Makes the buffer's samples running means over this time."""
    sample_lag_s: float = 0.015
    sample_delay_s: float = 0.005
    look_period_s: float | None = None
    """The buffer's samples are made of looks at single instants, this far apart."""
    sample_hold_s: float | None = None
    """The buffer's value is refreshed only this often, and stamped again in between."""
    noisy_stamps: bool = False
    """Each stamp of a held value has noise of its own, so that no two are equal."""
    idle_sample_period_s: float | None = None
    """The buffer is filled only this often while nothing runs."""
    sample_clock_offset_s: float = 0.0
    refresh_s: float = 0.1
    counter_gain: float = 1.0
    counter_resets_s: list[float] = field(default_factory=list)
    processes: int = 1
    graphics_processes: int = 0
    module_extra_w: float | None = None
    """Makes it a superchip, whose counter and module power include this much for the CPU."""
    locks_memory: bool = True
    """False for a real Hopper."""
    mig: bool = False
    root: bool = False

    def __post_init__(self):
        self.busy_until_s = 0.0
        self._times_s, self._above_idle_j = [0.0], [0.0]
        self._capped = []
        self._over_limit_since_s = None
        self._awake_since_s = self._cap_released_s = 0.0

    @property
    def clock_mhz(self):
        return min(self.core_lock_mhz or TOP_CLOCK_MHZ, self.highest_granted_mhz)

    def run(self, load, now_s):
        """Append work to the queue."""
        start_s = max(now_s, self.busy_until_s)
        rest_s = start_s - self.busy_until_s
        if rest_s > 1.0:
            self._awake_since_s = start_s
        speed = self.clock_mhz / TOP_CLOCK_MHZ / (6 if start_s < self._awake_since_s + self.wake_s else 1)
        seconds, watts = load.seconds / speed, self.idle_w + (load.watts - self.idle_w) * speed**2
        if watts <= self.limit_w:
            self._over_limit_since_s = None
            if start_s < self._cap_released_s:
                seconds *= 1.1
                self._capped.append((start_s, start_s + seconds))
        elif self._over_limit_since_s is None or rest_s > 0.05:
            self._over_limit_since_s = start_s
        elif start_s > self._over_limit_since_s + self.cap_delay_s:
            seconds, watts = seconds * (watts / self.limit_w) ** 0.25, self.limit_w
            self._capped.append((start_s, start_s + seconds))
            self._cap_released_s = start_s + seconds + self.cap_release_s
        self.busy_until_s = start_s + seconds
        self._times_s += [start_s, self.busy_until_s]
        self._above_idle_j += [self._above_idle_j[-1], self._above_idle_j[-1] + seconds * (watts - self.idle_w)]

    def is_capped(self, time_s):
        index = bisect_right(self._capped, (time_s, math.inf))
        return index > 0 and time_s <= self._capped[index - 1][1]

    def energy_j(self, time_s):
        index = bisect_right(self._times_s, time_s)
        above_j = self._above_idle_j[max(index - 1, 0)]
        if 0 < index < len(self._times_s):
            share = (time_s - self._times_s[index - 1]) / (self._times_s[index] - self._times_s[index - 1])
            above_j += share * (self._above_idle_j[index] - above_j)
        return self.idle_w * time_s + above_j

    def mean_w(self, end_s, span_s):
        return (self.energy_j(end_s) - self.energy_j(end_s - span_s)) / span_s

    def is_idle(self, time_s):
        return self.mean_w(time_s, 0.05) < self.idle_w + 1e-3

    def lagged_w(self, time_s):
        lag_s, delay_s = self.sample_lag_s, self.sample_delay_s
        if period_s := self.look_period_s:
            newest, looks = math.floor((time_s - delay_s) / period_s), range(round(7 * lag_s / period_s))
            weights = [math.exp(-look * period_s / lag_s) for look in looks]
            seen_w = (self.mean_w((newest - look) * period_s, 5e-5) for look in looks)
            return sum(map(float.__mul__, weights, seen_w)) / sum(weights)
        weights = [math.exp(-step / 2) for step in range(14)]
        means_w = (self.mean_w(time_s - delay_s - step * lag_s / 2, lag_s / 2) for step in range(14))
        return sum(map(float.__mul__, weights, means_w)) / sum(weights)

    def jitter(self, seed):
        return random.Random(seed).gauss(1, self.noise)
