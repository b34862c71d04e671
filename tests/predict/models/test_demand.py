import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.predict.models.test_warps import LINES
from tunedinia_power.gpu.compiler import compile_ptx
from tunedinia_power.predict.models.ptx.demand import DEMAND, warp_demand
from tunedinia_power.predict.models.ptx.operations import demand_of
from tunedinia_power.predict.models.ptx.program import Program

SOURCE = r"""
#define KERNEL(name) extern "C" __global__ void name(const float* in, float* out, const int* index, int n)
#define I (blockIdx.x * blockDim.x + threadIdx.x)
KERNEL(copy) { if (I < n) out[I] = in[I]; }
KERNEL(table) { out[I] = in[threadIdx.x]; }
KERNEL(gather) { out[I] = in[index[I]]; }
KERNEL(masked) { out[I] = in[I & n]; }
KERNEL(own_words) { atomicAdd(out + I, 1.0f); }
KERNEL(one_word) { atomicAdd(out, in[I]); }
KERNEL(histogram) { atomicAdd(out + int((in[I] + 1) * 16), 1.0f); }
KERNEL(overlapping) { atomicAdd(out + I + 1, 1.0f); }
KERNEL(shared_pairs) {
    __shared__ int counts[256];
    out[I] = atomicAdd(counts + threadIdx.x / 2, n);
}
KERNEL(asynchronous) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(16 * threadIdx.x), "l"(in + 4 * I));
}
KERNEL(bulk) {
    if (threadIdx.x) return;
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 4096, [%2];"
                 ::"r"(0), "l"(in + 4 * I), "r"(4096));
}
KERNEL(open) {
    float x = in[I];
#pragma unroll 1
    for (int i = 0; i < n; ++i) x = x * x + 1;
    out[I] = x;
}
"""


@pytest.fixture(scope="module")
def program():
    return Program(compile_ptx(SOURCE, {}, 90)[0])


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("copy", dict(own_sectors=4, common_sectors=0, store_sectors=4, chain_loads=1)),
        ("table", dict(own_sectors=0, common_sectors=4)),
        ("gather", dict(own_sectors=4, gathered_sectors=32, chain_loads=2)),
        ("masked", dict(own_sectors=0, wrapped_sectors=4)),
        ("own_words", dict(atomic_requests=4, contended_requests=0, chain_loads=0)),
        ("one_word", dict(atomic_requests=32, contended_requests=32)),
        ("asynchronous", dict(own_sectors=16, copied_words=4, cache_words=0, chain_loads=0)),
        ("bulk", dict(own_sectors=16, copied_words=4, cache_words=0, chain_loads=0)),
        ("shared_pairs", dict(shared_atomic_passes=2)),
    ],
)
def test_traffic_is_told_apart_by_where_it_goes(program, kernel, expected):
    demand = warp_demand(program, kernel, (1000,), (256,))
    assert {name: demand[name] for name in expected} == pytest.approx(expected, rel=0.01)


def test_a_few_bins_are_contended_and_the_fringes_of_blocks_are_not(program):
    bins, fringes = (warp_demand(program, kernel, (1000,), (256,)) for kernel in ("histogram", "overlapping"))
    assert bins["contended_requests"] > 5 and fringes["contended_requests"] < 0.05


def test_a_smaller_grid_leaves_more_work_to_an_open_loop(program):
    small, large = (warp_demand(program, "open", (blocks,), (256,))["fp32"] for blocks in (1024, 4096))
    assert small == pytest.approx(4 * large, rel=0.02)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", dict(mma=1)),
        ("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", dict(mma=1)),
        ("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64", dict(mma_fp64=2)),
        ("wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32", dict(mma=2)),
        ("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16", dict(wgmma=16, matrix_passes=8)),
        ("ldmatrix.sync.aligned.m8n8.x4.shared.b16", dict(matrix_passes=4)),
        ("fma.rn.f16x2", dict(half=1)),
    ],
)
def test_an_instruction_s_name_gives_its_size(name, expected):
    assert demand_of(tuple(name.split("."))) == expected | {"issued": 1}


ODD_LINES = [
    "wgmma.mma_async;",
    "wmma.load.a %r, [%r];",
    "cp.async.bulk.shared.global [%r], [%r];",
    "atom.add %r, [%r];",
    "mbarrier.expect_tx [%r], %r;",
    "cp.async.bulk.tensor.shared.global [%r], [%r, {%r}], [%r];",
    "cp.async.global;",
]


@given(st.lists(st.sampled_from(LINES + ODD_LINES)), st.sampled_from([(1,), (33, 3), (1024,)]))
def test_any_code_gives_a_finite_demand(lines, block):
    demand = warp_demand(Program(".entry k() {\n" + "\n".join(lines) + "\n}"), "k", (7,), block)
    assert tuple(demand) == DEMAND and all(0 <= amount < math.inf for amount in demand.values())
