"""The H100 training set that comes with the package, and the models that were fitted to it."""

from pathlib import Path

_FOLDER = Path(__file__).with_name("h100")

H100_SET = _FOLDER / "training_set.csv"
H100_STATIC = "h100-static"
MODELS = {H100_STATIC: _FOLDER / "static.json.gz", "h100-counters": _FOLDER / "counters.json.gz"}
OF_ONE_BOARD = "the model and its intervals are of one H100; a warmer one has drawn about 9% more for the same kernels"


def model_path(name: str | Path) -> Path:
    """A file of the user's goes before a shipped model of the same name."""
    return Path(name) if Path(name).exists() else MODELS.get(str(name), Path(name))
