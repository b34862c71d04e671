"""Loading Kernel Tuner without PyTorch, which it imports wherever that is installed."""

import importlib
import sys


class _NoTorch:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'", name=name)


def import_without_torch() -> None:
    """Saves seconds in each worker. Kernel Tuner then takes no tensors in this process; others may still import it."""
    finder = _NoTorch()
    sys.meta_path.insert(0, finder)
    try:
        importlib.import_module("kernel_tuner")
    finally:
        sys.meta_path.remove(finder)
