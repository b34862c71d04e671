// cfd: the Euler equations on cells with four faces. An iteration has three stages, each of which sums the fluxes
// through every cell's faces and moves the cell on from where the iteration began.
#include "mesh.cuh"
#include "state.cuh"
#if renumbered
#include "renumber.cuh"
#endif

#if least_threads_per_sm
#define KERNEL extern "C" __global__ void __launch_bounds__(block_size, least_threads_per_sm / block_size)
#else
#define KERNEL extern "C" __global__ void __launch_bounds__(block_size)
#endif

constexpr int OWN_FACES = FACES / threads_per_cell;

__device__ __forceinline__ Cell far_field() { return {{1.4f, 1.68f, 0.0f, 0.0f, 3.508f}, 1.0f / 1.4f, 1.0f, 2.2f}; }

// What one side carries through a face, apart from its pressure.
__device__ __forceinline__ void add_carried(State& sum, const Cell& cell, float mass) {
    const float volume = mass * cell.inverse_density;
    sum[DENSITY] += mass;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) sum[MOMENTUM + axis] += volume * cell.state[MOMENTUM + axis];
    sum[ENERGY] += volume * (cell.state[ENERGY] + cell.pressure);
}

// What flows into the cell. Each of its threads takes some faces, and all get the sum. The loads come first and behind no
// branch, so that as many can be in flight as the registers allow.
__device__ __forceinline__ State net_flux(const float* field, int index, const Face (&faces)[OWN_FACES], size_t pitch) {
    // Behind a boundary the cell finds itself, so nothing is smoothed there.
    Cell own = load_cell(field, index, pitch), loaded[OWN_FACES];
#pragma unroll
    for (int face = 0; face < OWN_FACES; ++face)
        loaded[face] = load_cell(field, faces[face].across < 0 ? index : faces[face].across, pitch);
    own = completed(own);

    // It is twice the flux until the end. What the cell itself carries is added once, for all faces.
    State sum = {};
    float own_mass = 0;
#pragma unroll
    for (int face = 0; face < OWN_FACES; ++face) {
        const float* const normal = faces[face].normal;
        Cell other = completed(loaded[face]);
        const float smoothing = 0.2f * root(dot(normal, normal)) * (own.wave_speed + other.wave_speed);
#pragma unroll
        for (int part = 0; part < COMPONENTS; ++part) sum[part] += smoothing * (other.state[part] - own.state[part]);
        if (faces[face].across < WALL) other = far_field();
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) sum[MOMENTUM + axis] += (own.pressure + other.pressure) * normal[axis];
        const bool open = faces[face].across != WALL;
        own_mass += open ? dot(own.state.part + MOMENTUM, normal) : 0.0f;
        add_carried(sum, other, open ? dot(other.state.part + MOMENTUM, normal) : 0.0f);
    }
    add_carried(sum, own, own_mass);
#pragma unroll
    for (int part = 0; part < COMPONENTS; ++part) sum[part] = 0.5f * warp_sum<threads_per_cell>(sum[part]);
    return sum;
}

__device__ __forceinline__ void load_faces(Face (&faces)[OWN_FACES], const int* mesh, int index, size_t pitch) {
#pragma unroll
    for (int face = 0; face < OWN_FACES; ++face)
        faces[face] = load_face(mesh, threadIdx.x % threads_per_cell * OWN_FACES + face, index, pitch);
}

__device__ __forceinline__ float time_step(const Cell& loaded, float volume) {
    return 0.5f * inverse(root(volume) * completed(loaded).wave_speed);
}

__device__ __forceinline__ State advanced(State state, const State& flux, float time) {
#pragma unroll
    for (int part = 0; part < COMPONENTS; ++part) state[part] += time * flux[part];
    return state;
}

__device__ __forceinline__ int own_cell() { return blockIdx.x * block_size + threadIdx.x; }

// Where a cell has several threads. Those beyond the mesh repeat its last cell, since their warp shuffles.
struct Turn {
    int index;
    bool stores;

    __device__ __forceinline__ Turn(int cells, bool backwards) {
        const int block = backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
        const int wanted = block * (block_size / threads_per_cell) + threadIdx.x / threads_per_cell;
        index = min(wanted, cells - 1);
        stores = wanted < cells && threadIdx.x % threads_per_cell == 0;
    }
};

// `given` has a record for each cell: its first state, and its volume.
KERNEL cfd_start(const float* given, const int* places, const int* origins, Face* faces, float* volumes, float* field,
                 int cells, int pitch) {
    const int index = own_cell();
    if (index >= cells) return;
    const float* const record = given + size_t(renumbered ? origins[index] : index) * RECORD;
    const Pack<float, 4> low = load_pack<4>(record), high = load_pack<4>(record + 4);
    if (renumbered) {
        int across[FACES];
#pragma unroll
        for (int face = 0; face < FACES; ++face) across[face] = faces[size_t(face) * pitch + index].across;
#pragma unroll
        for (int face = 0; face < FACES; ++face) across[face] = across[face] < 0 ? across[face] : places[across[face]];
#pragma unroll
        for (int face = 0; face < FACES; ++face) faces[size_t(face) * pitch + index].across = across[face];
    }
    store_state(field, index, pitch, {low[0], low[1], low[2], low[3], high[0]});
    volumes[index] = high[1];
}

// The result is in the mesh's own order, with a whole sector for each cell so that scattering it wastes nothing.
KERNEL cfd_finish(const float* field, const int* origins, float* out, int cells, int pitch) {
    const int index = own_cell();
    if (index < cells) store_record(out, renumbered ? origins[index] : index, {load_cell(field, index, pitch).state});
}

#if fused_stages

// `start` is the field as the iteration began. In its first stage that is `field`, and in its last `next`.
KERNEL cfd_stage(const float* field, const float* start, float* next, const int* mesh, const float* volumes,
                 float share, int backwards, int cells, int pitch) {
    const Turn turn(cells, backwards);
    // No stage writes the mesh, so its loads can start while the stage before ends.
    Face faces[OWN_FACES];
    load_faces(faces, mesh, turn.index, pitch);
    const float volume = load_once<1, load_hint>(volumes + turn.index)[0];
    await_previous_launch();
    admit_next_launch();
    // Only the thread that stores a cell may read it in `start`, which it may be about to overwrite.
    const Cell began = load_cell(turn.stores ? start : field, turn.index, pitch);
    const State flux = net_flux(field, turn.index, faces, pitch);
    const State state = advanced(began.state, flux, share * time_step(began, volume));
    if (turn.stores) store_state(next, turn.index, pitch, state);
}

#else

KERNEL cfd_time_steps(const float* field, const float* volumes, float* times, int cells, int pitch) {
    const int index = own_cell();
    if (index < cells) times[index] = time_step(load_cell(field, index, pitch), volumes[index]);
}

KERNEL cfd_fluxes(const float* field, float* fluxes, const int* mesh, int cells, int pitch) {
    const Turn turn(cells, false);
    Face faces[OWN_FACES];
    load_faces(faces, mesh, turn.index, pitch);
    const State flux = net_flux(field, turn.index, faces, pitch);
    if (turn.stores) store_planes(fluxes, turn.index, pitch, flux);
}

KERNEL cfd_advance(const float* start, const float* fluxes, const float* times, float* field, float share, int cells,
                   int pitch) {
    const int index = own_cell();
    if (index >= cells) return;
    const State began = load_cell(start, index, pitch).state;
    store_state(field, index, pitch, advanced(began, load_planes(fluxes, index, pitch), share * times[index]));
}

#endif
