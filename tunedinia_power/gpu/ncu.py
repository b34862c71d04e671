"""Hardware counters through Nsight Compute's command line. Power must never be measured under it."""

import csv
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tunedinia_power.files.cells import readings
from tunedinia_power.gpu.driver import call

DURATION_NS = "gpu__time_duration.sum"
"""Right for a kernel. For a graph it includes the profiler's own overhead, so it is not collected."""

METRIC_UNITS = {
    "sm__cycles_active.sum": "active SMs",
    "smsp__cycles_active.sum": "active SMs",
    "sm__warps_active.sum": "active SMs",
    "sm__warps_launched.sum": "active SMs",
    "sm__inst_executed.sum": "instruction issue",
    "smsp__thread_inst_executed.sum": "instruction issue",
    "smsp__thread_inst_executed_pred_on.sum": "instruction issue",
    "sm__inst_executed_pipe_cbu.sum": "instruction issue",
    "sm__inst_executed_pipe_fma.sum": "FP32",
    "sm__inst_executed_pipe_fp64.sum": "FP64",
    "sm__inst_executed_pipe_alu.sum": "integer",
    "sm__inst_executed_pipe_uniform.sum": "integer",
    "sm__inst_executed_pipe_xu.sum": "special functions",
    "sm__inst_executed_pipe_tensor.sum": "tensor cores",
    "sm__pipe_tensor_cycles_active.sum": "tensor cores",
    "sm__pipe_tensor_op_dmma_cycles_active.sum": "tensor cores",
    "sm__inst_executed_pipe_tensor_op_gmma.sum": "tensor cores",
    "sm__inst_executed_pipe_tensor_op_hmma_type_hfma2.sum": "FP32",
    "sm__inst_executed_pipe_tex.sum": "texture",
    "l1tex__data_pipe_tex_wavefronts.sum": "texture",
    "l1tex__f_wavefronts.sum": "texture",
    "sm__inst_executed_pipe_lsu.sum": "L1",
    "l1tex__data_pipe_lsu_wavefronts.sum": "L1",
    "l1tex__lsu_writeback_active.sum": "L1",
    "l1tex__t_sectors.sum": "L1",
    "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum": "shared memory",
    "l1tex__data_bank_reads.sum": "L1",
    "l1tex__data_bank_writes.sum": "L1",
    "l1tex__m_xbar2l1tex_read_bytes.sum": "L2",
    "l1tex__m_l1tex2xbar_write_bytes.sum": "L2",
    "lts__t_requests.sum": "L2",
    "lts__t_sectors.sum": "L2",
    "lts__d_sectors.sum": "L2",
    "lts__t_sectors_op_write.sum": "L2",
    "lts__t_sectors_op_red.sum": "atomics",
    "lts__t_sectors_op_atom.sum": "atomics",
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum": "atomics",
    "lts__t_tag_requests_miss.sum": "DRAM",
    "dram__bytes_read.sum": "DRAM",
    "dram__bytes_write.sum": "DRAM",
}
"""The counters that are collected, each with the unit of the chip that it stands for. None needs patched code."""

HALF_FMAS = "sm__inst_executed_pipe_tensor_op_hmma_type_hfma2.sum"
_DOUBLE_CYCLES = "sm__pipe_tensor_op_dmma_cycles_active.sum"
_ONLY_ON = {HALF_FMAS: (80, 90), _DOUBLE_CYCLES: (80, 90), "sm__inst_executed_pipe_tensor_op_gmma.sum": (90,)}
"""Compute capabilities, by `ncu --query-metrics --chips`."""

LATER_METRICS = (
    *_ONLY_ON,
    "sm__pipe_tensor_cycles_active.sum",
    "lts__t_sectors_op_atom.sum",
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum",
)
"""Those that a profile lacks if it was taken for a model of version 0.1."""

OTHER_WORK_IN_TENSOR_PIPE = {
    ("sm__pipe_tensor_cycles_active.sum", HALF_FMAS): 2,
    ("sm__pipe_tensor_cycles_active.sum", _DOUBLE_CYCLES): 1,
    ("sm__inst_executed_pipe_tensor.sum", HALF_FMAS): 1,
}
"""How much the first counter rises with each of the second, which takes far less energy than a product of halves."""

PATCHED_METRIC_UNITS = {
    "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum": "FP32",
    "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum": "FP64",
}
"""A multiply-add costs up to twice an addition, and no counter tells them apart. ncu does so by patching the code,
which it can only do kernel by kernel."""

PROOF_OF_PATCHING = "smsp__sass_thread_inst_executed_op_control_pred_on.sum"
"""Every kernel ends with such an instruction, so 0 means that the patch did not work."""

RENAMED = {
    "dram__bytes_read.sum": "dram__bytes_op_read.sum",
    "dram__bytes_write.sum": "dram__bytes_op_write.sum",
}
"""The same counters from compute capability 12.0 on, by `ncu --query-metrics --chips gb202`. The Blackwell chips of
capability 10 keep the first names, and so does a collected set."""

_FIRST_RENAMING_CAPABILITY = 120
_USUAL_PLACE = "/usr/local/cuda/bin"


def find_ncu() -> str | None:
    return shutil.which("ncu") or shutil.which("ncu", path=_USUAL_PLACE)


def metrics_of(compute_capability: int) -> list[str]:
    """Those of METRIC_UNITS that such a chip has."""
    return [name for name in METRIC_UNITS if name not in _ONLY_ON or compute_capability in _ONLY_ON[name]]


def ncu_command(ncu: str, log: Path, compute_capability: int, *, patched: bool = False) -> list[str]:
    """Goes before a program. A result is of a graph run inside `profiled()`, or if `patched` of a plain launch."""
    names = [*PATCHED_METRIC_UNITS, PROOF_OF_PATCHING] if patched else metrics_of(compute_capability)
    if compute_capability >= _FIRST_RENAMING_CAPABILITY:
        names = [RENAMED.get(name, name) for name in names]
    return [
        ncu,
        *("--config-file", "off"),
        *("--clock-control", "none"),  # By default ncu changes the clocks.
        *("--cache-control", "none"),  # Power is measured with warm caches too.
        *("--profile-from-start", "off"),
        *("--graph-profiling", "node" if patched else "graph"),
        *("--metrics", ",".join(names)),
        *("--csv", "--page", "raw", "--print-units", "base"),
        *("--log-file", str(log)),
    ]


@contextmanager
def profiled() -> Iterator[None]:
    call("cuProfilerStart")
    yield
    call("cuProfilerStop")


def spellings(metric: str) -> list[str]:
    """This name of a counter, and then any that it has on other GPUs."""
    return [metric, *(other for pair in RENAMED.items() if metric in pair for other in pair if other != metric)]


def read_results(log: str) -> list[dict[str, float]]:
    """The metrics of each result, in launch order. What ncu gives as n/a is left out."""
    results = []
    for record in csv.DictReader(line for line in log.splitlines() if line.startswith('"')):
        if not record.get("ID"):
            continue  # the row of units
        metrics = {}
        for name in (*METRIC_UNITS, *PATCHED_METRIC_UNITS, PROOF_OF_PATCHING):
            # These are counts, so 1.234 and 1,234 both hold thousands.
            if values := [value for each in spellings(name) for value in readings(record.get(each) or "").values()]:
                metrics[name] = max(values)
        results.append(metrics)
    return results


def first_error(log: str) -> str | None:
    return next((line.removeprefix("==ERROR==").strip() for line in log.splitlines() if "==ERROR==" in line), None)
