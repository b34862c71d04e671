"""`model collect` on a fake GPU, in virtual time. The kernels are compiled for real."""

import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest
from cuda.bindings import driver as cuda

from tests.engine.toy import PlanDriver
from tests.fakes import FakeError, FakeGpu, Load, fake_machine
from tunedinia_power.collect import collection, suite
from tunedinia_power.collect.collection import Order, collect, spread_core_clocks
from tunedinia_power.collect.instruments import Task, work
from tunedinia_power.collect.process import start_worker
from tunedinia_power.collect.specimen import Prepared
from tunedinia_power.errors import InputError, TunediniaError
from tunedinia_power.gpu import ncu
from tunedinia_power.gpu.limits import H100
from tunedinia_power.gpu.nvml import SettingError
from tunedinia_power.gpu.plan import Plan
from tunedinia_power.predict.models import advise, fit, read_table

LAUNCH_S = 2e-4


def true_watts(threads):
    return 200 + threads / 4


class SuiteDriver(PlanDriver):
    """Power follows the block size. A launch adds 1000 to every counter while the profiler is on."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.launch_s = LAUNCH_S
        self.faulty_threads = self.refused_threads = self.slow_threads = None
        self.textures, self.profiles, self.profiling = {}, [], False
        self.nodes, self.node_counts = 0, {}
        self.profiles_at_unloads, self.failing_profiles = [], 0

    def cuModuleUnload(self, module):
        self.profiles_at_unloads.append(len(self.profiles))
        super().cuModuleUnload(module)

    def cuModuleLoadData(self, image):
        return super().cuModuleLoadData(b"{}")

    def cuLaunchKernel(self, function, gx, gy, gz, bx, by, bz, shared_bytes, stream, pointers, extra):
        if bx == self.refused_threads:
            raise FakeError("LAUNCH_OUT_OF_RESOURCES")
        if self.profiling:
            self.profiles.append(1000)
        else:
            self.nodes += 1

        def run():
            if bx == self.faulty_threads:
                self.fault = "ILLEGAL_ADDRESS"
            return Load(self.launch_s * (5 if bx == self.slow_threads else 1), true_watts(bx))

        self.enqueue(stream, run)

    def cuGraphInstantiate(self, graph, flags):
        executable = super().cuGraphInstantiate(graph, flags)
        self.node_counts[int(executable)], self.nodes = self.nodes, 0
        return executable

    def cuGraphLaunch(self, executable, stream):
        if self.profiling:
            self.profiles.append(1000 * self.node_counts[int(executable)])
        super().cuGraphLaunch(executable, stream)

    def cuFuncSetAttribute(self, function, attribute, value):
        pass

    def cuProfilerStart(self):
        self.profiling = True

    def cuProfilerStop(self):
        self.profiling = False
        if self.failing_profiles:
            self.failing_profiles -= 1
            raise FakeError("UNKNOWN")

    def cuTexObjectCreate(self, resource, sampling, view):
        image, handle = resource.res.pitch2D, self.new_handle()
        assert self.memory_at(image.devPtr).size >= image.height * image.pitchInBytes == 4 * image.width**2
        self.textures[handle] = sampling.filterMode
        return cuda.CUtexObject(handle)

    def cuTexObjectDestroy(self, handle):
        del self.textures[int(handle)]


class Lab:
    """Runs workers in this process, and plays ncu."""

    def __init__(self, machine, out):
        self.machine, self.driver, self.out = machine, machine.driver, out
        self.ncu_error, self.ncu_loses, self.patched_counts = None, 0, None
        self.modes, self.told, self.lacks = [], [], set()

    def start(self, task, prefix):
        self.modes.append((task.mode, bool(prefix)))
        self.driver.fault, self.driver.profiles = None, []
        entries = []
        work(task, entries.append)
        if prefix:
            assert prefix[prefix.index("--clock-control") + 1] == "none"
            Path(prefix[-1]).write_text(self.ncu_error or self.ncu_log(prefix))
        yield from entries
        yield {"ended": "the worker ended with status 0."}

    def ncu_log(self, command):
        names = command[command.index("--metrics") + 1].split(",")
        sums = self.driver.profiles[self.ncu_loses :]
        if "node" in command and self.patched_counts is not None:
            sums = self.patched_counts
        rows = [["ID", *names], [""] * (1 + len(names))]
        rows += [
            [number, *("n/a" if name in self.lacks else f"{total:,}" for name in names)]
            for number, total in enumerate(sums)
        ]
        return "==PROF== Connected\n" + "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)

    def collect(self, **options):
        order = replace(Order(self.out, families=["image"], shapes=2, window_s=0.1, counters="none"), **options)
        return collect(order, self.told.append, self.start)


@pytest.fixture(autouse=True, scope="module")
def compile_once():
    compiled = suite._compile("patterns.cu", {}, H100)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(suite, "_compile", lambda *_: compiled)
        patch.setattr(suite, "_LEAST_NARROW_NUMBERS", 0)
        yield


@contextmanager
def open_lab(folder, **gpu):
    with fake_machine(FakeGpu(l2_bytes=2**20, **gpu), driver_class=SuiteDriver) as machine:
        yield Lab(machine, folder / "set.csv")


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr(collection, "find_ncu", lambda: "ncu")
    with open_lab(tmp_path, root=True) as opened:
        yield opened


@pytest.fixture
def gpm(monkeypatch):
    def answer(query):
        for metric in query.metrics[: query.numMetrics]:
            metric.value = 5.0 * metric.metricId
            metric.nvmlReturn = pynvml.NVML_ERROR_NOT_SUPPORTED if metric.metricId == 13 else pynvml.NVML_SUCCESS

    support = SimpleNamespace(isSupportedDevice=1)
    monkeypatch.setattr(pynvml, "nvmlGpmQueryDeviceSupport", lambda handle: support)
    monkeypatch.setattr(pynvml, "nvmlGpmSampleAlloc", pynvml.c_nvmlGpmSample_t)
    monkeypatch.setattr(pynvml, "nvmlGpmSampleGet", lambda handle, sample: None)
    monkeypatch.setattr(pynvml, "nvmlGpmSampleFree", lambda sample: None)
    monkeypatch.setattr(pynvml, "nvmlGpmMetricsGet", answer)
    return support


@pytest.mark.parametrize("launch_s", [LAUNCH_S, 3e-6])
def test_rows_hold_power_code_and_counters_of_one_launch(lab, launch_s):
    lab.driver.launch_s = launch_s
    assert lab.collect(counters="auto").counters == "ncu"
    table = read_table(lab.out)
    assert sorted(table.text("kernel")) == ["image_blur"] * 2 + ["image_rotate"] * 2
    assert table.numbers("power") == pytest.approx(true_watts(table.numbers("threads_per_block")), rel=0.02)
    assert table.numbers("steady_time") == pytest.approx(1000 * launch_s, rel=0.01)
    assert sorted(table.numbers("ptx_texture_reads")) == [1, 1, 9, 9]
    assert sorted(table.numbers("ptx_warp_texture_reads")) == [1, 1, 9, 9]
    assert {count for name in ncu.METRIC_UNITS | ncu.PATCHED_METRIC_UNITS for count in table.numbers(name)} == {1000}
    assert lab.modes == [("power", False), ("ncu", True), ("patched", True)]
    assert not lab.machine.nvml.settings_made and not lab.driver.textures and not lab.driver.allocations


@pytest.mark.parametrize("trouble", ["faulty_threads", "refused_threads"])
def test_a_kernel_that_fails_is_reported_and_the_rest_go_on(lab, trouble):
    everything = lab.collect(shapes=3).rows
    threads = everything[0]["threads_per_block"]
    setattr(lab.driver, trouble, threads)
    rest = lab.collect(shapes=3, out=lab.out.with_name("rest.csv"))
    assert [row["shape"] for row in rest.rows] == [r["shape"] for r in everything if r["threads_per_block"] != threads]
    assert len(rest.skipped) == len(everything) - len(rest.rows) and "CUDA_ERROR" in rest.skipped[0]


def test_a_launch_that_fails_while_it_is_profiled_costs_only_its_own_counters(lab):
    lab.driver.failing_profiles = 1
    collected = lab.collect(counters="ncu")
    assert ["dram__bytes_read.sum" in row for row in collected.rows] == [False, True, True, True]


def test_a_kernel_that_brings_the_profiler_down_costs_only_its_own_counters(lab):
    def start(task, prefix):
        if task.mode == "ncu" and len(task.items) == 2:
            Path(prefix[-1]).write_text("==ERROR== LaunchFailed\n")
            yield from ({"started": task.items[0].specimen.name}, {"ended": "the worker ended with status 9."})
        else:
            yield from lab.start(task, prefix)

    collected = collect(Order(lab.out, families=["image"], shapes=1, window_s=0.1), lab.told.append, start)
    assert collected.counters == "ncu" and "status 9" in collected.skipped[0]
    assert ["dram__bytes_read.sum" in row for row in collected.rows] == [False, True]


@pytest.mark.parametrize("counts", [[], [0, 0]])
def test_the_other_counters_stay_where_ncu_cannot_patch_the_code(lab, counts):
    lab.patched_counts = counts
    collected = lab.collect(counters="ncu", shapes=1)
    assert collected.counters == "ncu" and "multiply-adds" in collected.skipped[0]
    assert all(
        set(row) >= set(ncu.METRIC_UNITS) and not row.keys() & ncu.PATCHED_METRIC_UNITS for row in collected.rows
    )


def test_no_code_is_unloaded_while_ncu_patches(lab, monkeypatch):
    def with_own_cubins(*arguments):
        specimens = suite.prepare_suite(*arguments).specimens
        return Prepared([replace(each, cubin=replace(each.cubin)) for each in specimens], [])

    monkeypatch.setattr(collection, "prepare_suite", with_own_cubins)
    lab.collect(counters="ncu", shapes=1)
    assert lab.driver.profiles_at_unloads == [0, 0, 1, 2, 2, 2]  # two each for power, counters and multiply-adds


def test_a_crash_while_patching_costs_only_that_kernel_s_multiply_adds(lab):
    def start(task, prefix):
        entries = list(lab.start(task, prefix))
        crashes = task.mode == "patched"
        yield from [*entries[:-2], {"ended": "the worker ended with status 11."}] if crashes else entries

    collected = collect(Order(lab.out, families=["image"], shapes=1, window_s=0.1), lab.told.append, start)
    (line,) = collected.skipped
    assert "image_rotate" in line and "status 11" in line
    counted = {row["kernel"] for row in collected.rows if row.keys() >= ncu.PATCHED_METRIC_UNITS.keys()}
    assert counted == {"image_blur"} and all("dram__bytes_read.sum" in row for row in collected.rows)


def test_a_row_of_several_kernels_describes_the_slowest_and_counts_them_all(lab, monkeypatch):
    def in_one_plan(*arguments):
        blur, rotate = sorted(suite.prepare_suite(*arguments).specimens, key=lambda specimen: specimen.kernel)
        slow = replace(rotate.plan.steps[0], block=(96,))
        return Prepared([replace(blur, plan=Plan((*blur.plan.steps, slow, *blur.plan.steps)))], [])

    monkeypatch.setattr(collection, "prepare_suite", in_one_plan)
    lab.driver.slow_threads = 96
    (row,) = lab.collect(counters="ncu", shapes=1).rows
    assert (row["kernel"], row["threads_per_block"], row["ptx_texture_reads"]) == ("image_rotate", 96, 1)
    assert {row[name] for name in ncu.METRIC_UNITS | ncu.PATCHED_METRIC_UNITS} == {3000}


def test_gpm_steps_in_where_profiling_is_not_permitted(lab, gpm):
    lab.ncu_error = "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission\n"
    lab.driver.launch_s = 5e-3
    collected = lab.collect(counters="auto", shapes=1)
    assert collected.counters == "gpm" and any("ERR_NVGPUCTRPERM" in line for line in lab.told)
    assert [row["gpm_dram"] for row in collected.rows] == [50, 50] and "gpm_fp16" not in collected.rows[0]
    assert collected.skipped == ["the counter gpm_fp16: GPM gave no value for 2 of 2 launches"]


def test_a_counter_that_ncu_lacks_is_named(lab):
    lab.lacks = {"dram__bytes_read.sum"}
    collected = lab.collect(counters="ncu", shapes=1)
    assert collected.skipped == ["the counter dram__bytes_read.sum: ncu gave no value for 2 of 2 launches"]


@pytest.mark.parametrize(("capability", "lacks"), [(100, ncu.RENAMED.values()), (120, ncu.RENAMED.keys())])
def test_each_blackwell_is_asked_for_its_own_dram_counters(lab, capability, lacks):
    lab.lacks, lab.driver.profiles = set(lacks), [7]
    (result,) = ncu.read_results(lab.ncu_log(ncu.ncu_command("ncu", lab.out, capability)))
    assert result == dict.fromkeys(ncu.metrics_of(capability), 7) and len(result) == len(ncu.METRIC_UNITS) - 3


def test_power_is_kept_when_no_counters_can_be_had(lab, gpm):
    lab.ncu_loses, gpm.isSupportedDevice = 1, 0
    with pytest.raises(TunediniaError, match=r"1 results for 2 launches.*set\.csv"):
        lab.collect(counters="ncu", shapes=1)
    table = read_table(lab.out)
    assert len(table) == 2 and not table.find("dram__bytes_read.sum")
    assert lab.collect(counters="auto", shapes=1, out=lab.out.with_name("again.csv")).counters == "none"


def test_clocks_are_swept_and_put_back(lab):
    assert spread_core_clocks(0, 3) == [795, 1380, 1980]
    rows = lab.collect(shapes=1, core_clocks_mhz=[990, 1980], memory_clocks_mhz=[1593, 2619], counters="ncu").rows
    assert [(row["core_clock"], row["memory_clock"]) for row in rows[:4]] == [
        (core, memory) for core in (1980, 990) for memory in (2619, 1593)
    ]
    assert rows[2]["steady_time"] == pytest.approx(2 * rows[0]["steady_time"], rel=0.01)
    assert len(lab.driver.profiles) == 2 and all("dram__bytes_read.sum" in row for row in rows)
    assert lab.machine.gpu.core_lock_mhz is None and lab.machine.gpu.memory_lock_mhz is None


def test_a_swept_set_feeds_a_dvfs_model(lab):
    lab.collect(families=["image", "permute", "matrix"], shapes=1, core_clocks_mhz=[990, 1980], counters="ncu")
    table = read_table(lab.out)
    model = fit(table, "dvfs", target="time")
    assert model.error < 0.01 and {each.core_mhz for each in advise(model, table, 10)} == {1980}


def test_a_clock_that_is_not_granted_gives_no_row(lab):
    lab.machine.gpu.highest_granted_mhz = 1500
    collected = lab.collect(shapes=1, core_clocks_mhz=[990, 1980])
    assert {row["core_clock"] for row in collected.rows} == {990} and "1500" in collected.skipped[0]


def test_launches_at_the_power_cap_are_waited_for_or_skipped(lab):
    lab.machine.gpu.limit_w = 240
    capped = [row["throttled"] == "power_cap" for row in lab.collect(shapes=3).rows]
    assert 0 < sum(capped) < len(capped) == 6 and read_table(lab.out).numbers("power").max() < 243
    hurried = lab.collect(shapes=3, skip_capped=True, out=lab.out.with_name("hurried.csv"))
    assert len(hurried.skipped) == sum(capped) and "had not settled" in hurried.skipped[0]


def test_clocks_need_root_before_anything_runs(tmp_path):
    with open_lab(tmp_path) as lab, pytest.raises(SettingError, match="root"):
        lab.collect(core_clocks_mhz=[990])
    assert not lab.modes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(families=["fp16"]), "no family 'fp16'"),
        (dict(shapes=0), "--shapes"),
        (dict(window_s=float("nan")), "--window"),
        (dict(counters="cupti"), "--counters"),
        (dict(out=Path(__file__)), "never overwritten"),
    ],
)
def test_bad_orders_are_refused(lab, options, message):
    with pytest.raises(InputError, match=message):
        lab.collect(**options)


def test_a_real_worker_process_reports_why_it_cannot_start():
    entries = list(start_worker(Task("power", 10**6, [], 0.1, 0.1), ()))
    assert "no NVIDIA driver" in entries[0]["fatal"] or "there is no device" in entries[0]["fatal"]
    assert "it was done" in entries[1]["ended"]


def test_a_worker_that_dies_leaves_its_last_words():
    prefix = [sys.executable, "-c", "raise SystemExit('out of luck')"]
    (entry,) = start_worker(Task("ncu", 0, [], 0.1, 0.1), prefix)
    assert entry == {"ended": "the worker ended: it exited with status 1. out of luck"}
