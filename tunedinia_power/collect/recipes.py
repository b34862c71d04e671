"""The microbenchmarks. Families overlap in the units that they load, so one can be predicted from the others."""

from dataclasses import dataclass
from enum import Enum, IntEnum


class Reach(Enum):
    """Where a kernel's data fits."""

    L1 = "L1"
    L2 = "L2"
    DRAM = "DRAM"


class Format(IntEnum):
    """Of the numbers that a kernel reads, as tensor.cuh counts them."""

    HALF = 0
    BFLOAT = 1
    TF32 = 2
    DOUBLE = 3


class Fetch(IntEnum):
    """As in pipeline.cu."""

    ONCE = 0
    ASYNCHRONOUS = 1
    BULK = 2


class Product(IntEnum):
    """As in pipeline.cu."""

    NONE = 0
    MMA_OF_REGISTERS = 1
    MMA = 2
    WGMMA = 3
    WGMMA_OF_REGISTERS = 4


AMPERE, HOPPER = 80, 90

OPERATION_CYCLES = {
    "FP32_FMAS": 0.25,
    "FP32_ADDS": 0.25,
    "FP64_FMAS": 0.5,
    "FP64_ADDS": 0.5,
    "HALF_FMAS": 0.25,
    "INTEGER_MULTIPLIES": 0.5,
    "INTEGER_LOGIC": 0.5,
    "SINES": 2,
    "ROOTS": 2,
    "DIVISIONS": 4,
    "SHUFFLES": 1,
    "SHARED_READS": 1,
    "SHARED_WRITES": 1,
    "SHARED_ATOMICS": 2,
    "BARRIERS": 2,
    "READS": 6,
    "WRITES": 6,
    "GLOBAL_ATOMICS": 12,
    "TEXTURE_READS": 8,
}
"""The counting macros of mix.cu, with roughly the SM cycles that a warp's operation takes. They only size loops."""

_DEFAULTS = {**dict.fromkeys(OPERATION_CYCLES, 0), "WORDS": 1, "SCATTERED": 0, "BANK_STRIDE": 1}
_DEFAULTS |= {"BFLOAT": 0, "CONTENDERS": 1, "COUNTERS": 0, "FETCHING": 0}
_PIPELINE_DEFAULTS = {"TILE_BYTES": 16384, "STAGES": 3, "STEPS_PER_TURN": 12, "DEPTH": 4}
_PIPELINE_DEFAULTS |= dict.fromkeys(("PANELS", "WRITE_BACK", "SHARED_READS", "FP32_FMAS", "EXPONENTIALS"), 0)


@dataclass(frozen=True, slots=True)
class Mix:
    """A kernel made from mix.cu."""

    name: str
    """Its first word is its family."""
    defines: dict[str, int]
    reach: Reach
    interpolated: bool

    def runs_on(self, compute_capability: int) -> bool:
        return compute_capability >= AMPERE or not self.defines["BFLOAT"]


@dataclass(frozen=True, slots=True)
class Pipeline:
    """A kernel made from pipeline.cu."""

    name: str
    defines: dict[str, int]
    reach: Reach

    def runs_on(self, compute_capability: int) -> bool:
        if self.defines["PRODUCT"] >= Product.WGMMA:
            return compute_capability == HOPPER
        in_bulk = self.defines["FETCH"] == Fetch.BULK or self.defines["WRITE_BACK"]
        return compute_capability >= (HOPPER if in_bulk else AMPERE)


@dataclass(frozen=True, slots=True)
class Pattern:
    """A kernel of patterns.cu, or of narrow.cu if it reads 16-bit numbers."""

    name: str
    heavy: bool = False
    """Each thread loops along a side, so the square is small."""
    any_grid: bool = False
    narrow: Format | None = None

    def runs_on(self, compute_capability: int) -> bool:
        return compute_capability >= AMPERE or self.narrow is None


def _mix(name: str, reach: Reach = Reach.L1, *, interpolated: bool = False, **macros: int) -> Mix:
    return Mix(name, _DEFAULTS | macros, reach, interpolated)


def _pipeline(
    name: str, fetch: Fetch, product: Product, numbers: Format = Format.HALF, reach: Reach = Reach.L2, **macros: int
) -> Pipeline:
    choices = {"FETCH": int(fetch), "PRODUCT": int(product), "FORMAT": int(numbers)}
    return Pipeline(name, _PIPELINE_DEFAULTS | choices | macros, reach)


MIXES = (
    _mix("fp32_fma", FP32_FMAS=32),
    _mix("fp32_add", FP32_ADDS=64),
    _mix("fp32_short_loop", FP32_FMAS=4, FP32_ADDS=2),
    _mix("fp64_fma", FP64_FMAS=32),
    _mix("fp64_add", FP64_ADDS=32),
    _mix("fp64_short_loop", FP64_FMAS=2, FP64_ADDS=2),
    _mix("half_fma", HALF_FMAS=32),
    _mix("half_bfloat", HALF_FMAS=32, BFLOAT=1),
    _mix("integer_multiply", INTEGER_MULTIPLIES=16),
    _mix("integer_logic", INTEGER_LOGIC=48),
    _mix("integer_hash", INTEGER_MULTIPLIES=4, INTEGER_LOGIC=12),
    _mix("special_sine", SINES=16),
    _mix("special_root", ROOTS=16),
    _mix("special_division", DIVISIONS=8),
    _mix("shared_read", SHARED_READS=16),
    _mix("shared_exchange", SHARED_READS=4, SHARED_WRITES=4, BARRIERS=1, FP32_FMAS=8),
    _mix("shared_conflicts", SHARED_READS=8, BANK_STRIDE=8),
    _mix("shared_shuffle", SHUFFLES=16),
    _mix("l1_read", READS=8),
    _mix("l1_wide_read", READS=4, WORDS=4, FP32_FMAS=8),
    _mix("l2_read", Reach.L2, READS=4, WORDS=2),
    _mix("l2_write", Reach.L2, WRITES=4, FP32_FMAS=8),
    _mix("l2_copy", Reach.L2, READS=2, WRITES=2, WORDS=4),
    _mix("l2_gather", Reach.L2, READS=4, SCATTERED=1),
    _mix("dram_read", Reach.DRAM, READS=4, WORDS=4),
    _mix("dram_write", Reach.DRAM, WRITES=2, WORDS=4, FP32_FMAS=8),
    _mix("dram_copy", Reach.DRAM, READS=4, WRITES=4),
    _mix("dram_gather", Reach.DRAM, READS=8, SCATTERED=1),
    _mix("texture_cached", TEXTURE_READS=8),
    _mix("texture_interpolated", Reach.L2, TEXTURE_READS=4, interpolated=True),
    _mix("texture_scattered", Reach.L2, TEXTURE_READS=2, SCATTERED=1),
    _mix("texture_streamed", Reach.DRAM, TEXTURE_READS=6),
    _mix("atomics_global", Reach.L2, GLOBAL_ATOMICS=4),
    _mix("atomics_scattered", Reach.L2, GLOBAL_ATOMICS=2, SCATTERED=1),
    _mix("atomics_shared", SHARED_ATOMICS=8),
    _mix("atomics_fetching", Reach.L2, GLOBAL_ATOMICS=2, FETCHING=1),
    _mix("atomics_contended", Reach.L2, GLOBAL_ATOMICS=1, COUNTERS=64),
    _mix("atomics_shared_contended", SHARED_ATOMICS=4, CONTENDERS=8),
    _mix("arithmetic_half_fp32", HALF_FMAS=16, FP32_FMAS=8, INTEGER_LOGIC=6),
    _mix("arithmetic_fp32_integer", FP32_FMAS=8, INTEGER_LOGIC=24),
    _mix("arithmetic_fp64_special", FP64_FMAS=16, SINES=8),
    _mix("arithmetic_fp32_special", FP32_FMAS=16, ROOTS=4, DIVISIONS=2),
    _mix("onchip_shared_fp32", SHARED_READS=12, FP32_FMAS=12),
    _mix("onchip_shared_fp64", SHARED_READS=8, FP64_ADDS=12, BARRIERS=1),
    _mix("onchip_texture_fp32", TEXTURE_READS=4, FP32_FMAS=32, interpolated=True),
    _mix("onchip_atomics_integer", SHARED_ATOMICS=2, SHUFFLES=4, INTEGER_MULTIPLIES=8),
    _mix("offchip_dram_fp32", Reach.DRAM, READS=2, WRITES=1, FP32_FMAS=32),
    _mix("offchip_dram_fp64", Reach.DRAM, READS=2, WORDS=2, FP64_FMAS=16),
    _mix("offchip_l2_special", Reach.L2, READS=2, SINES=8, SHARED_WRITES=2),
    _mix("offchip_atomics_texture", Reach.L2, GLOBAL_ATOMICS=1, TEXTURE_READS=1, INTEGER_LOGIC=12),
    _mix("offchip_atomics_contended", Reach.DRAM, READS=4, GLOBAL_ATOMICS=1, CONTENDERS=4, FP32_FMAS=16),
    _mix("capped_fp32", Reach.DRAM, READS=1, WORDS=4, FP32_FMAS=64, SHARED_READS=8),
    _mix("capped_fp64", Reach.L2, READS=1, WORDS=2, FP64_FMAS=32, INTEGER_MULTIPLIES=8),
)

PIPELINES = (
    _pipeline("copy_asynchronous", Fetch.ASYNCHRONOUS, Product.NONE, Format.TF32, Reach.DRAM, SHARED_READS=2),
    _pipeline("copy_bulk", Fetch.BULK, Product.NONE, Format.TF32, SHARED_READS=2),
    _pipeline("copy_bulk_both_ways", Fetch.BULK, Product.NONE, Format.TF32, Reach.DRAM, WRITE_BACK=1),
    _pipeline("staged_asynchronous", Fetch.ASYNCHRONOUS, Product.NONE, Format.TF32, SHARED_READS=16, FP32_FMAS=64),
    _pipeline("staged_bulk", Fetch.BULK, Product.NONE, Format.TF32, Reach.DRAM, SHARED_READS=16, FP32_FMAS=128),
    _pipeline("mma_half", Fetch.ONCE, Product.MMA_OF_REGISTERS),
    _pipeline("mma_bfloat", Fetch.ONCE, Product.MMA, Format.BFLOAT),
    _pipeline("mma_tf32", Fetch.ONCE, Product.MMA_OF_REGISTERS, Format.TF32),
    _pipeline("mma_double", Fetch.ONCE, Product.MMA_OF_REGISTERS, Format.DOUBLE),
    _pipeline("wgmma_half", Fetch.ONCE, Product.WGMMA, DEPTH=8),
    _pipeline("wgmma_bfloat", Fetch.ONCE, Product.WGMMA_OF_REGISTERS, Format.BFLOAT),
    _pipeline("wgmma_tf32", Fetch.ONCE, Product.WGMMA, Format.TF32),
    _pipeline("gemm_half", Fetch.ASYNCHRONOUS, Product.MMA, Format.HALF, Reach.DRAM, PANELS=1),
    _pipeline("gemm_bfloat", Fetch.BULK, Product.WGMMA, Format.BFLOAT, Reach.DRAM, PANELS=1),
    _pipeline("gemm_tf32", Fetch.ASYNCHRONOUS, Product.MMA, Format.TF32, Reach.DRAM, PANELS=1, DEPTH=2),
    _pipeline("fused_exponential", Fetch.ASYNCHRONOUS, Product.WGMMA_OF_REGISTERS, PANELS=1, EXPONENTIALS=32),
    _pipeline("fused_fp32", Fetch.ONCE, Product.MMA, Format.BFLOAT, DEPTH=1, FP32_FMAS=64),
    _pipeline("fused_streaming", Fetch.BULK, Product.WGMMA, Format.TF32, Reach.DRAM, DEPTH=2),
)

PATTERNS = (
    Pattern("stream_scale"),
    Pattern("stream_triad", any_grid=True),
    Pattern("stream_polynomial"),
    Pattern("stencil_cross"),
    Pattern("stencil_box"),
    Pattern("stencil_filter"),
    Pattern("reduce_shuffles", any_grid=True),
    Pattern("reduce_tree"),
    Pattern("reduce_histogram", any_grid=True),
    Pattern("permute_transpose"),
    Pattern("permute_gather"),
    Pattern("matrix_product", heavy=True),
    Pattern("matrix_distances", heavy=True),
    Pattern("particles_gravity", heavy=True),
    Pattern("particles_waves", heavy=True),
    Pattern("formula_softplus"),
    Pattern("formula_escape", heavy=True),
    Pattern("formula_random_walk", heavy=True),
    Pattern("scan_shared"),
    Pattern("scan_warp"),
    Pattern("sort_bitonic"),
    Pattern("sort_rank", heavy=True),
    Pattern("lookup_sparse"),
    Pattern("lookup_tree"),
    Pattern("network_softmax"),
    Pattern("network_optimiser", any_grid=True),
    Pattern("network_dense", heavy=True),
    Pattern("coding_checksum"),
    Pattern("coding_quantise"),
    Pattern("ode_pendulum", heavy=True),
    Pattern("tally_histogram"),
    Pattern("tally_total"),
    Pattern("tally_columns"),
    Pattern("scatter_sums"),
    Pattern("scatter_charges"),
    Pattern("queue_filter"),
    Pattern("queue_digits"),
    Pattern("queue_buckets"),
    Pattern("activation_series", narrow=Format.HALF),
    Pattern("activation_residual", any_grid=True, narrow=Format.BFLOAT),
    Pattern("fragment_product", heavy=True, narrow=Format.HALF),
    Pattern("fragment_transform", narrow=Format.HALF),
    Pattern("image_rotate"),
    Pattern("image_blur"),
)


def family_of(kernel: str) -> str:
    return kernel.partition("_")[0]


Recipe = Mix | Pipeline | Pattern
RECIPES: tuple[Recipe, ...] = (*MIXES, *PIPELINES, *PATTERNS)
FAMILIES = tuple(dict.fromkeys(family_of(recipe.name) for recipe in RECIPES))
