"""What the compiler's report says about a plan before anything is launched."""

from tunedinia_power.errors import CompileError
from tunedinia_power.gpu.compiler import Cubin, KernelResources
from tunedinia_power.gpu.limits import DeviceLimits
from tunedinia_power.gpu.plan import Launch, Plan, ceil_div, round_up, xyz

# The same on every architecture from Volta to Blackwell.
_REGISTERS_PER_SM_QUARTER = 16384
_REGISTER_UNIT = 256
_MOST_THREADS_PER_BLOCK = 1024
_MOST_BLOCKS = (2**31 - 1, 65535, 65535)


def resident_blocks(launch: Launch, kernel: KernelResources, device: DeviceLimits) -> int:
    """Blocks that one SM holds at once; 0 if the launch would be refused."""
    shared_bytes = kernel.static_shared_bytes + launch.shared_bytes
    if launch.threads_per_block > _MOST_THREADS_PER_BLOCK or shared_bytes > device.shared_bytes_per_block:
        return 0
    warps = ceil_div(launch.threads_per_block, 32)
    registers_per_warp = round_up(32 * max(kernel.registers, 1), _REGISTER_UNIT)
    reserved_bytes = device.shared_bytes_per_sm - device.shared_bytes_per_block
    return min(
        device.blocks_per_sm,
        device.threads_per_sm // 32 // warps,
        4 * (_REGISTERS_PER_SM_QUARTER // registers_per_warp) // warps,
        device.shared_bytes_per_sm // max(1, round_up(shared_bytes, 128) + reserved_bytes),
    )


def refusal(plan: Plan, cubin: Cubin, device: DeviceLimits) -> str | None:
    """Why the device would refuse this plan, if it would."""
    for launch in plan.launches():
        if launch.kernel not in cubin.kernels:
            return f"the source has no kernel named {launch.kernel}"
        kernel = cubin.kernels[launch.kernel]
        blocks = resident_blocks(launch, kernel, device)
        if blocks == 0:
            return (
                f"{launch.kernel} does not fit an SM with {launch.threads_per_block} threads, {kernel.registers} "
                f"registers each and {kernel.static_shared_bytes + launch.shared_bytes} bytes of shared memory"
            )
        x, y, z = grid = xyz(launch.grid)
        if any(not 0 < count <= most for count, most in zip(grid, _MOST_BLOCKS, strict=True)):
            return f"{launch.kernel} has a grid of {grid}, outside CUDA's limits"
        if launch.cooperative and x * y * z > blocks * device.sm_count:
            return f"{launch.kernel} needs {x * y * z} resident blocks, and {blocks * device.sm_count} fit"
    return None


def require_launchable(plan: Plan, cubin: Cubin, device: DeviceLimits) -> None:
    if reason := refusal(plan, cubin, device):
        raise CompileError(reason)


def plan_features(plan: Plan, cubin: Cubin, device: DeviceLimits) -> dict[str, float]:
    """Numbers for the search, taken from the kernel that the plan launches the most threads of."""
    threads: dict[str, int] = {}
    first: dict[str, Launch] = {}
    for launch in plan.launches():
        x, y, z = xyz(launch.grid)
        threads[launch.kernel] = threads.get(launch.kernel, 0) + x * y * z * launch.threads_per_block
        first.setdefault(launch.kernel, launch)
    if not threads:
        return {}
    main = first[max(threads, key=threads.__getitem__)]
    kernel = cubin.kernels[main.kernel]
    blocks = resident_blocks(main, kernel, device)
    x, y, z = xyz(main.grid)
    return {
        "registers": kernel.registers,
        "spill_bytes": max(cubin.kernels[name].spill_bytes for name in threads),
        "shared_bytes": kernel.static_shared_bytes + main.shared_bytes,
        "threads_per_block": main.threads_per_block,
        "occupancy": blocks * main.threads_per_block / device.threads_per_sm,
        "waves": x * y * z / (blocks * device.sm_count),
        "launches": sum(1 for _ in plan.launches()),
    }
