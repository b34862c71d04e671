import gzip

import numpy as np
import pytest

from tests.apps.support import ON_CPU_AND_GPU, check_altered_kernels, load_problem, solve
from tunedinia_power.apps.nn.app import APP
from tunedinia_power.apps.nn.problem import Search
from tunedinia_power.apps.verify import check_outputs
from tunedinia_power.errors import InputError, WrongAnswerError

WARP_LISTS = APP.baseline | dict(lists=1, shared_bound=1, block_size=128)
FUSED = WARP_LISTS | dict(fused_selection=1, records_per_load=2, loads_in_flight=4, last_block_finishes=1)
BOTH_WAYS = pytest.mark.parametrize("config", [APP.baseline, FUSED], ids=["apart", "fused"])
RECORDS = [
    "2001  5 17  6 11 ANNA       33.0  94.0  101  512",
    "1987 11  2 18  3 BORIS     -12.5 301.7   45   77",
    "1999  1 30  0 21 CLEO       30.0  91.0   12  900",
]
PLACES = np.float32([[33, 94], [-12.5, 301.7], [30, 91]])
TEXT = "".join(f"{record}\n" for record in RECORDS)


def saved(path, contents):
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


@ON_CPU_AND_GPU
@BOTH_WAYS
def test_matches_rodinia(where, config, outside_data, tmp_path):
    folder = outside_data / "rodinia" / "nn"
    search = load_problem(APP, folder / "cane4_0.db")
    right = dict(line.split(" --> ") for line in (folder / "cane4_0_k5_lat30_lng90.txt").read_text().splitlines()[1:])
    for solution in (solve(where, APP, config, search), APP.reference(search)):
        APP.write(tmp_path / "out", search, solution)
        found = dict(line.split(" --> Distance=") for line in (tmp_path / "out").read_text().splitlines())
        assert list(found) == sorted(right, key=right.get)
        assert all(abs(float(found[record]) - float(right[record])) <= 1e-4 for record in right)


@BOTH_WAYS
@pytest.mark.parametrize(("records", "k"), [(5, 5), (1025, 5), (33, 33), (3001, 32), (777, 100)])
def test_any_count_and_any_k(config, records, k):
    search = load_problem(APP, records=records, k=k, lat=-3.3)
    check_outputs(solve("cpu", APP, config, search), APP.reference(search), APP.tolerances(search))


@BOTH_WAYS
@pytest.mark.parametrize(
    ("lats", "indices"),
    [(np.zeros(600), range(40)), (-np.arange(600.0)[::-1], range(599, 559, -1))],
    ids=["tied", "nearing"],
)
def test_ties_go_to_the_first_record_and_order_does_not_matter(config, lats, indices):
    search = Search(600, lambda: np.float32(np.stack((lats, lats), axis=1)), 40, 0.0, 0.0)
    for solution in (solve("cpu", APP, config, search), APP.reference(search)):
        assert solution["indices"].tolist() == list(indices)


@pytest.mark.parametrize("k", [1, 5, 35])
def test_a_shared_bound_loses_no_record_that_ties_with_it(k):
    places = np.float32(np.random.default_rng(1).integers(-9, 9, (6000, 2)))
    search = Search(len(places), lambda: places, k, 0.0, 0.0)
    check_outputs(solve("cpu", APP, WARP_LISTS, search), APP.reference(search), APP.tolerances(search))


def test_the_check_notices_a_lost_last_record():
    with pytest.raises(WrongAnswerError):
        check_altered_kernels(
            APP, FUSED, APP.small_problem(load_problem(APP)), "record < count &&", "record + 2 < count &&"
        )


@pytest.mark.parametrize(
    "contents",
    [
        TEXT.rstrip(),
        "\ufeff\n" + TEXT.replace("\n", "\r\n\r\n"),
        "\n".join("\t".join(record.split()) for record in RECORDS),
        TEXT.replace("ANNA    ", "ANNA MAY").replace("CLEO", "    "),
        gzip.compress(TEXT.encode(), mtime=0),
    ],
    ids=["no last newline", "Windows", "tabs", "other names", "gzipped"],
)
def test_records_as_people_save_them(tmp_path, contents):
    assert np.array_equal(load_problem(APP, saved(tmp_path / "db", contents), k=1).locations, PLACES)


def test_a_list_names_files_which_the_output_may_not_replace(tmp_path):
    files = saved(tmp_path / "first part.db", RECORDS[0] + " "), saved(tmp_path / "rest.db", "\n".join(RECORDS[1:]))
    search = load_problem(APP, saved(tmp_path / "list", f"first part.db \r\n\r\n{files[1]}\r\n"), k=2)
    assert search.texts == load_problem(APP, *files, k=2).texts == RECORDS
    APP.write(tmp_path / "out", search, APP.reference(search))
    lines = [f"{RECORDS[2]} --> Distance=1.000000", f"{RECORDS[0]} --> Distance=5.000000"]
    assert (tmp_path / "out").read_text().splitlines() == lines
    with pytest.raises(InputError, match="would overwrite"):
        APP.write(files[1], search, APP.reference(search))


def test_places_as_one_archive(tmp_path):
    np.savez(tmp_path / "places.npz", lat=PLACES[:, 0], lng=PLACES[:, 1])
    search = load_problem(APP, tmp_path / "places.npz", k=1)
    last_line = APP.describe(search, APP.reference(search)).splitlines()[-1]
    assert " ".join(last_line.split()) == "record 2 30.0 91.0 --> Distance=1.000000"


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("\n", "holds no records"),
        (TEXT, "k=5 is more than the 3 records"),
        (TEXT[:-14], "line 3: a record has 10 fields"),
        ("\n" + TEXT.replace("301.7", "301,7"), "line 3: '301,7' is not a finite number"),
        (TEXT.replace("301.7", " 1e30"), "record 1 lies beyond"),
        ("absent.db\n", "line 1: 'absent.db' is neither a record nor the name of a file"),
        ("db\n", "line 1: a record has 10 fields"),
    ],
)
def test_bad_files_are_refused(tmp_path, contents, message):
    with pytest.raises(InputError, match=message):
        load_problem(APP, saved(tmp_path / "db", contents))
