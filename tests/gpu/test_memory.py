from tests.fakes import fake_machine
from tunedinia_power.gpu.device import find_device
from tunedinia_power.gpu.memory import Workspace
from tunedinia_power.gpu.plan import Buffer


def test_every_array_starts_a_page_and_all_are_freed():
    buffers = [Buffer(f"of {length}", "int32", length) for length in (1, 10, 700, 5760)]
    with fake_machine() as machine:
        find_device().activate()
        free_bytes, workspace = machine.driver.free_bytes, Workspace(0)
        workspace.reserve(buffers)
        for buffer in buffers:
            assert workspace.address(buffer) % 4096 == 0
            assert machine.driver.memory_at(workspace.address(buffer)).size >= buffer.nbytes
        workspace.reserve([Buffer("of 1", "int32", 2)])
        workspace.release_except(["of 10"])
        workspace.close()
        assert machine.driver.free_bytes == free_bytes
