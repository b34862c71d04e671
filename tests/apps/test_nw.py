import functools
import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.apps.support import ON_CPU_AND_GPU, check_altered_kernels, load_problem, solve
from tunedinia_power.apps.nw.alignment import optimal_alignment
from tunedinia_power.apps.nw.app import APP
from tunedinia_power.apps.nw.blosum import ALPHABET, BLOSUM62
from tunedinia_power.apps.nw.files import read_fasta
from tunedinia_power.apps.nw.problem import Pair
from tunedinia_power.errors import InputError, WrongAnswerError

STRIPS = APP.baseline | dict(
    wavefront=1, block_size_x=32, cols_per_thread=4, rows_per_step=4, store_lanes=8, handoff_rows=32
)
STORERS = STRIPS | dict(wavefront=2, block_size_x=128, cols_per_thread=8, handoff_rows=16, three_way_max=1)
EACH_WAVEFRONT = pytest.mark.parametrize("config", [APP.baseline, STRIPS, STORERS], ids=["tiles", "strips", "storers"])
QUICK = settings(max_examples=40, derandomize=True, deadline=None, database=None)
SEQUENCES = st.text(ALPHABET, min_size=1, max_size=12)


@pytest.fixture
def rodinia(outside_data):
    return outside_data / "rodinia" / "nw"


def pair_of(a, b, penalty):
    return Pair(*(np.array([ALPHABET.index(letter) for letter in each], np.uint8) for each in (a, b)), penalty)


def fasta_files(folder, *contents):
    paths = [folder / f"{name}.fasta" for name in "ab"]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return paths


@EACH_WAVEFRONT
@pytest.mark.parametrize(("where", "n"), [("cpu", 256), pytest.param("gpu", 2048, marks=pytest.mark.gpu)])
def test_matches_rodinia(where, rodinia, config, n):
    stored, solution = np.load(rodinia / f"n{n}_p10.npz"), solve(where, APP, config, load_problem(APP, n=n))
    assert all(np.array_equal(solution[name], stored[name]) for name in set(stored) - {"penalty"})


@pytest.mark.parametrize("n", [256, 2048])
def test_the_reference_and_its_traceback_match_rodinia(rodinia, tmp_path, n):
    pair = load_problem(APP, n=n)
    solution = APP.reference(pair)
    assert np.array_equal(solution["row_sums"], np.load(rodinia / f"n{n}_p10.npz")["row_sums"])
    APP.write(tmp_path / "result.txt", pair, solution)
    assert (tmp_path / "result.txt").read_text() == (rodinia / f"n{n}_p10.result.txt").read_text()


def test_the_table_is_blosum62(rodinia):
    assert np.array_equal(BLOSUM62, np.loadtxt(rodinia / "blosum62.txt"))


@ON_CPU_AND_GPU
@EACH_WAVEFRONT
def test_any_lengths_and_penalty(where, config):
    generator = np.random.default_rng(0)
    for rows, cols, penalty in [(1, 1, 10), (1, 300, 0), (300, 1, 1), (31, 127, 3), (32, 128, 10**6), (63, 129, 10)]:
        pair = Pair(*(generator.integers(24, size=size, dtype=np.uint8) for size in (rows, cols)), penalty)
        assert np.array_equal(solve(where, APP, config, pair)["score"], APP.reference(pair)["score"])


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("left = corner = lefts[r]", "left = lefts[r]"),
        ("lane == 0 ? from_strip : from_lane", "lane == 0 ? 0 : from_lane"),
        ("rewards.at(r, c), above[c], left)", "rewards.at(r, c), 0, left)"),
    ],
    ids=["stale corner", "strips not joined", "no gaps from above"],
)
def test_a_wrong_kernel_fails_the_check(right, wrong):
    small = APP.small_problem(load_problem(APP, n=1))
    with pytest.raises(WrongAnswerError):
        check_altered_kernels(APP, STRIPS, small, right, wrong)


@QUICK
@given(SEQUENCES, SEQUENCES, st.integers(0, 12))
def test_the_alignment_is_optimal(a, b, penalty):
    def reward(x, y):
        return -penalty if "-" in (x, y) else BLOSUM62[ALPHABET.index(x), ALPHABET.index(y)]

    @functools.cache
    def best(a, b):
        if not a or not b:
            return -penalty * len(a + b)
        return max(reward(a[0], b[0]) + best(a[1:], b[1:]), best(a[1:], b) - penalty, best(a, b[1:]) - penalty)

    pair = pair_of(a, b, penalty)
    score = APP.reference(pair)["score"]
    alignment = optimal_alignment(pair, score)
    assert (alignment.a.replace("-", ""), alignment.b.replace("-", "")) == (a, b)
    assert sum(map(reward, alignment.a, alignment.b)) == best(a, b) == score[-1, -1]


def test_aligns_two_fasta_files(tmp_path):
    first = gzip.compress(b"\xef\xbb\xbf>long \x1b[2Jone\r\n;a comment\r\nmkw\tWW \r\n\r\nCHUY\r\n")
    pair = load_problem(APP, *fasta_files(tmp_path, first, "MKCHUF"), penalty=4)
    solution = solve("cpu", APP, STRIPS, pair)
    assert solution["score"][-1, -1] == 5 + 5 - 3 * 4 + 9 + 8 - 1 + 3
    assert "a  MKWWWCHUY\n   ||   |||:\nb  MK---CHUF" in APP.describe(pair, solution)
    APP.write(tmp_path / "out.fasta", pair, solution)
    assert (tmp_path / "out.fasta").read_text() == ">long  [2Jone\nMKWWWCHUY\n>b.fasta\nMK---CHUF\n"


@QUICK
@given(st.lists(st.text(ALPHABET + "acdu \t", max_size=9), max_size=5), st.sampled_from(["\n", "\r\n", "\r"]))
def test_fasta_is_read_however_it_is_wrapped(tmp_path_factory, lines, line_end):
    path = tmp_path_factory.getbasetemp() / "wrapped.fasta"
    path.write_bytes(line_end.join([">title", *lines, "W"]).encode())
    assert read_fasta(path).residues == "".join("".join(lines).split()).upper() + "W"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "a.fasta holds no sequence"),
        (">title\n\n", {}, "a.fasta holds no sequence"),
        (">one\nAR\n>two\nND\n", {}, "line 3: a second sequence"),
        (">one\nAR\nN-D\n", {}, "line 3: '-' is not a residue; remove the gaps"),
        (">one\nAR1\n", {}, "line 2: '1' is not a residue"),
        (">one\nARß\n", {}, "line 2: 'ß' is not a residue"),
        ("AR", {"n": 5}, "n describes generated sequences"),
        ("AR", {"penalty": 2**30}, "overflows 32-bit scores"),
    ],
)
def test_bad_input_is_refused(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        load_problem(APP, *fasta_files(tmp_path, content, "AR"), **options)


def test_a_matrix_beyond_host_memory_is_refused():
    with pytest.raises(InputError, match="GiB of host memory"):
        load_problem(APP, n=10**8)
