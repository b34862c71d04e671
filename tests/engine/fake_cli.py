"""`python -m tests.engine.fake_cli ARGS` is the real command, supervisor and worker on fake GPUs.

Every app is the toy under another name. FAKE_FOLDER holds the GPUs' locks and `tried.jsonl`, in which workers note
what they begin to measure. FAKE_GPUS is their number, and FAKE_MODEL their name. FAKE_BROKEN and FAKE_STUCK name an
app that fails or hangs. FAKE_DISK is the most bytes that the worker can write to a file, and
FAKE_MEMORY those of a GPU.
"""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

ROOT = Path(__file__).parents[2]
STUCK_AFTER = 3


def command_line(*arguments):
    return [sys.executable, "-m", "tests.engine.fake_cli", *map(str, arguments)]


def environment(folder, **fakes):
    settings = {f"FAKE_{name.upper()}": str(value) for name, value in {"folder": folder, **fakes}.items()}
    return os.environ | settings | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}


def start(folder, *arguments, **fakes):
    """In a process group of its own, as under a shell."""
    return subprocess.Popen(
        command_line(*arguments),
        env=environment(folder, **fakes),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
        # A job that a script put in the background ignores Ctrl-C, and so would its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def run_here(*arguments):
    """The exit status of the plain command, with no fakes, in this process."""
    from tunedinia_power.cli.main import main

    try:
        main(list(map(str, arguments)))
    except SystemExit as ending:
        return ending.code


def tried(folder):
    path = folder / "tried.jsonl"
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


def uuid_of(ordinal):
    return f"{ordinal:08d}-2222-3333-4444-555555555555"


def _gpu_count():
    return int(os.environ.get("FAKE_GPUS", 1))


def _work(job, listen):
    from tests.engine.toy import TOY, toy_machine
    from tests.fakes import FakeGpu
    from tunedinia_power.engine import gpu_lock, session
    from tunedinia_power.engine.events import Trying

    name, folder, begun = job.request.workload.app, Path(os.environ["FAKE_FOLDER"]), []
    app = replace(TOY, name=name)
    if name == os.environ.get("FAKE_BROKEN"):
        app = replace(app, expected=lambda numbers: {"doubled": numbers})

    def note_and_listen(event):
        listen(event)
        if isinstance(event, Trying) and event.config:
            begun.append({"app": name, "device": job.request.device, "pid": os.getpid(), "config": event.config})
            begun[-1]["ahead"] = job.is_ahead
            with (folder / "tried.jsonl").open("a") as file:
                file.write(json.dumps(begun[-1]) + "\n")
            if name == os.environ.get("FAKE_STUCK") and len(begun) > STUCK_AFTER:
                time.sleep(120)

    if most_bytes := int(os.environ.get("FAKE_DISK", 0)):
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    model = os.environ.get("FAKE_MODEL", "").encode() or FakeGpu.name
    gpus = [FakeGpu(uuid_of(ordinal), f"0000:{ordinal:02}:00.0", model) for ordinal in range(_gpu_count())]
    with toy_machine(*gpus, app=app), patch.object(gpu_lock, "_LOCK_FOLDER", folder):
        return session.run_session(job, note_and_listen)


def _main():
    """The supervisor only lists the GPUs, so it is spared the import of the whole fake machine."""
    from tunedinia_power.gpu import device, driver
    from tunedinia_power.gpu.limits import H100

    driver.driver_installed = lambda: True
    device.device_count = _gpu_count
    limits = replace(H100, memory_bytes=int(os.environ.get("FAKE_MEMORY", H100.memory_bytes)))
    device.find_device = lambda ordinal=0: device.Device(ordinal, uuid_of(ordinal), "", 13000, limits)

    from tunedinia_power.cli import app_batch
    from tunedinia_power.cli.main import main
    from tunedinia_power.engine import app_run, supervisor

    app_batch.import_module = app_batch.report_on_folder = lambda _: None  # The page is slow, and has its own tests.
    supervisor.tune_in_worker = _work
    app_run.spare_cores = lambda: 15
    main()


if __name__ == "__main__":
    _main()
