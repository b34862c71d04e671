"""How often the power sensor looks, and how well work that repeats in step with it is read. About 50 s on one GPU.

    python benchmarks/sensor_beat.py

The load is a heavy kernel followed by a wait, whose length sets the period. The sensor's period is the one that best
explains how the samples swing at periods near it. Loads of that period, and of a quarter of it, are then read as
PowerObserver reads them, and in plain windows of 0.1 s. The reference is the same load at periods that are well out of
step, since its energy is linear in the wait.

Exits with 1 if the reference lies outside the stated error of more than two readings in ten.
"""

import sys
from contextlib import closing, contextmanager
from statistics import fmean, median

import numpy as np

from tunedinia_power.gpu.compiler import compile_cubin
from tunedinia_power.gpu.device import find_device
from tunedinia_power.gpu.driver import call, cuda
from tunedinia_power.gpu.replay import CapturedLaunches, launch_kernel
from tunedinia_power.observers.cuda_timer import CudaTimer
from tunedinia_power.observers.lag import without_lag_w
from tunedinia_power.observers.meter import Meter
from tunedinia_power.observers.recording import Recorder
from tunedinia_power.observers.timer import Work

SOURCE = """
extern "C" __global__ void heavy(float* out, int steps) {
    float values[8], sum = 0;
    for (int i = 0; i < 8; ++i) values[i] = (threadIdx.x * 8 + i) / 4096.f;
    for (int step = 0; step < steps; ++step)
        for (int i = 0; i < 8; ++i) values[i] = values[i] * values[i] - 1.9f;
    for (int i = 0; i < 8; ++i) sum += values[i];
    if (sum == 100) *out = sum;
}
extern "C" __global__ void wait_for(int cycles) {
    for (const long long began = clock64(); clock64() - began < cycles;) {}
}"""
SCANNED_MS = np.arange(0.775, 0.85, 0.008)
CANDIDATES_MS = np.arange(0.77, 0.86, 0.00002)
OUT_OF_STEP = (0.87, 1.13)
READINGS = 5
# The share of the SMs that the heavy kernel fills, its steps, and the sensor's looks to a launch.
LOADS = ((1.0, 3000, 1), (0.3, 3000, 1), (0.3, 700, 1 / 4))


class Loads:
    def __init__(self, device, meter):
        image = compile_cubin(SOURCE, {}, device.limits.compute_capability).image
        module = call("cuModuleLoadData", image)
        self._heavy, self._wait = (call("cuModuleGetFunction", module, name) for name in (b"heavy", b"wait_for"))
        self._out, self._stream = call("cuMemAlloc", 4), int(call("cuStreamCreate", 0))
        self._sm_count, self._meter = device.limits.sm_count, meter
        self._recorder = Recorder(CudaTimer(), meter.sensor, next(meter.sensor.sources()))

    def shape(self, share, steps):
        """Choose the heavy kernel, and learn how the period follows the wait."""
        self._blocks, self._steps = round(share * self._sm_count), 2 * steps
        cycles, periods_ms = (50_000, 2_000_000), []
        for each in cycles:
            with self._waiting(each, 4) as work:
                periods_ms.append(self._meter.read(work).row()["steady_time"])
        self._cycles_for = np.polynomial.Polynomial.fit(periods_ms, cycles, 1)

    def of_period(self, period_ms):
        return self._waiting(round(self._cycles_for(period_ms)), round(3.3 / period_ms))

    def plain_window(self, work, seconds):
        """With no pauses."""
        window = self._recorder.new_window()
        self._recorder.record(work, window, seconds, lambda _: True)
        counted = window.batches[1:]
        launch_ms = 1000 * (window.end_s - window.batches[0].end_s) / sum(batch.launches for batch in counted)
        return window, launch_ms

    def plain_energy_j(self, work, seconds):
        window, launch_ms = self.plain_window(work, seconds)
        return fmean(without_lag_w(window, window.settled_s, window.end_s)) * launch_ms / 1000

    @contextmanager
    def _waiting(self, cycles, count):
        def launch(stream):
            on = cuda.CUstream(stream)
            launch_kernel(self._heavy, [self._out, np.int32(self._steps)], (self._blocks, 1, 1), (1024, 1, 1), 0, on)
            launch_kernel(self._wait, [np.int32(cycles)], (1, 1, 1), (1, 1, 1), 0, on)

        with closing(CapturedLaunches(launch, self._stream, count)) as graph:
            yield Work(graph, self._stream, count)


def look_period_ms(loads):
    fit = np.zeros(len(CANDIDATES_MS))
    for period_ms in SCANNED_MS:
        with loads.of_period(period_ms) as work:
            window, launch_ms = loads.plain_window(work, 0.5)
        times_s, watts = np.array([sample for sample in window.samples if sample.time_s > window.settled_s]).T
        beats_hz = 1000 / launch_ms - 1000 / CANDIDATES_MS
        swings = np.abs(np.exp(2j * np.pi * np.outer(beats_hz, times_s)) @ (watts - watts.mean()))
        # A fast beat has the same samples as a slow one, but the sensor's lag would have damped it.
        fit += swings**2 / (1 + (beats_hz / 30) ** 2)
    return CANDIDATES_MS[fit.argmax()]


def compare(loads, meter, period_ms):
    """Whether each reading's error holds the reference."""
    ends_j = []
    for factor in OUT_OF_STEP:
        with loads.of_period(factor * period_ms) as work:
            ends_j.append(loads.plain_energy_j(work, 0.6))
    reference_j = fmean(ends_j)
    with loads.of_period(period_ms) as work:
        plain = [loads.plain_energy_j(work, 0.1) / reference_j - 1 for _ in range(READINGS)]
        rows = [meter.read(work).row() for _ in range(READINGS)]
    errors = [row["energy"] / reference_j - 1 for row in rows]
    print("  plain windows, % off:", *(f"{100 * each:+.1f}" for each in plain))
    print("  readings, % off:     ", *(f"{100 * each:+.1f}" for each in errors))
    print("  their stated errors: ", *(f"{100 * row['energy_error']:4.1f}" for row in rows))
    flagged = sum("beat" in row["power_flags"] for row in rows)
    print(f"  {flagged} flagged beat; a median of {median(row['power_window'] for row in rows):.2f} s", flush=True)
    return [abs(error) <= row["energy_error"] for error, row in zip(errors, rows, strict=True)]


def main():
    device = find_device()
    device.activate()
    covered = []
    with closing(Meter.for_device(device)) as meter:
        loads = Loads(device, meter)
        loads.shape(*LOADS[0][:2])
        look_ms = look_period_ms(loads)
        print(f"The sensor of this {device.limits.name} looks every {look_ms:.4f} ms.")
        for share, steps, looks in LOADS:
            print(f"A period of {looks * look_ms:.4f} ms, with the heavy kernel on {share:.0%} of the SMs")
            loads.shape(share, steps)
            covered += compare(loads, meter, looks * look_ms)
    print(f"{sum(covered)} of {len(covered)} readings hold the reference.")
    return int(fmean(covered) < 0.8)


if __name__ == "__main__":
    sys.exit(main())
