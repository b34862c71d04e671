// Small kernels as people write them. Each takes a square of `side` × `side` elements, with a thread for each
// unless it says otherwise. `side` is a power of two, and `in` holds twice that many elements, between -1 and 1.

#define PATTERN(name)                                   \
    extern "C" __global__ void __launch_bounds__(1024) name( \
        const float* __restrict__ in, float* __restrict__ out, unsigned long long image, int side)

__device__ __forceinline__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

PATTERN(stream_scale) {
    const int i = thread_number();
    out[i] = 1.5f * in[i];
}

// Any grid.
PATTERN(stream_triad) {
    const int count = side * side;
    for (int i = thread_number(); i < count; i += gridDim.x * blockDim.x) out[i] = in[i] + 1.5f * in[count + i];
}

PATTERN(stream_polynomial) {
    const int i = thread_number();
    const double x = in[i];
    double sum = 0.3;
#pragma unroll
    for (int degree = 1; degree <= 24; ++degree) sum = sum * x + 1.0 / degree;
    out[i] = float(sum);
}

PATTERN(stencil_cross) {
    const int i = thread_number() + side;
    out[i - side] = 0.6f * in[i] + 0.1f * (in[i - 1] + in[i + 1] + in[i - side] + in[i + side]);
}

PATTERN(stencil_box) {
    const int i = thread_number();
    float sum = 0;
#pragma unroll
    for (int row = 0; row < 5; ++row) {
#pragma unroll
        for (int column = 0; column < 5; ++column) sum += in[i + row * side + column] * (0.01f * (row + 2 * column + 1));
    }
    out[i] = sum;
}

PATTERN(stencil_filter) {
    constexpr int TAPS = 32;
    __shared__ float window[1024 + TAPS];
    const int i = thread_number();
    window[threadIdx.x] = in[i];
    if (threadIdx.x < TAPS) window[blockDim.x + threadIdx.x] = in[i + blockDim.x];
    __syncthreads();
    float sum = 0;
#pragma unroll
    for (int tap = 0; tap < TAPS; ++tap) sum += window[threadIdx.x + tap] * (1.0f / (tap + 3));
    out[i] = sum;
}

// Any grid.
PATTERN(reduce_shuffles) {
    float sum = 0;
    for (int i = thread_number(); i < side * side; i += gridDim.x * blockDim.x) sum += in[i] * in[side * side + i];
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(0xffffffffu, sum, distance);
    if (threadIdx.x % 32 == 0) out[thread_number() / 32] = sum;
}

PATTERN(reduce_tree) {
    __shared__ float sums[1024];
    sums[threadIdx.x] = in[thread_number()];
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

// Any grid.
PATTERN(reduce_histogram) {
    constexpr int BINS = 256;
    __shared__ unsigned counts[BINS];
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) counts[bin] = 0;
    __syncthreads();
    for (int i = thread_number(); i < side * side; i += gridDim.x * blockDim.x) {
        atomicAdd(&counts[int((in[i] + 1) * 127.5f)], 1u);
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) atomicAdd(reinterpret_cast<unsigned*>(out) + bin, counts[bin]);
}

PATTERN(permute_transpose) {
    const int i = thread_number();
    out[i % side * side + i / side] = in[i];
}

PATTERN(permute_gather) {
    const int i = thread_number();
    out[i] = in[int(fabsf(in[i]) * (side * side))];
}

PATTERN(matrix_product) {
    const int i = thread_number(), row = i / side, column = i % side;
    float sum = 0;
    for (int k = 0; k < side; ++k) sum += in[row * side + k] * in[(side + k) * side + column];
    out[i] = sum;
}

PATTERN(matrix_distances) {
    const int i = thread_number(), row = i / side, column = i % side;
    double sum = 0;
    for (int k = 0; k < side; ++k) {
        const double difference = in[row * side + k] - in[(side + k) * side + column];
        sum += difference * difference;
    }
    out[i] = float(sqrt(sum));
}

PATTERN(particles_gravity) {
    __shared__ float others[3][1024];
    const int i = thread_number();
    const float x = in[i], y = in[i + side], z = in[i + 2 * side];
    float pull_x = 0, pull_y = 0, pull_z = 0;
    for (int first = 0; first < side; first += blockDim.x) {
        __syncthreads();
        for (int axis = 0; axis < 3; ++axis) others[axis][threadIdx.x] = in[axis * side + first + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < blockDim.x; ++j) {
            const float dx = others[0][j] - x, dy = others[1][j] - y, dz = others[2][j] - z;
            const float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), weight = inverse * inverse * inverse;
            pull_x += dx * weight, pull_y += dy * weight, pull_z += dz * weight;
        }
    }
    out[i] = pull_x + pull_y + pull_z;
}

PATTERN(particles_waves) {
    const int i = thread_number();
    const float x = in[i];
    float height = 0;
    for (int j = 0; j < side; ++j) height += __sinf(in[j] * x * 9) * __expf(-fabsf(in[side + j] - x));
    out[i] = height;
}

PATTERN(formula_softplus) {
    const int i = thread_number();
    const float x = 4 * in[i];
    out[i] = logf(1 + expf(x)) / sqrtf(1 + x * x) + tanhf(x);
}

PATTERN(formula_escape) {
    const int i = thread_number();
    const float real = 2.5f * (i % side) / side - 2, imaginary = 2.5f * (i / side) / side - 1.25f;
    float x = 0, y = 0;
    int turn = 0;
    for (; turn < side && x * x + y * y < 4; ++turn) {
        const float next_x = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next_x;
    }
    out[i] = turn;
}

PATTERN(formula_random_walk) {
    unsigned state = 2654435761u * (thread_number() + 1);
    float place = 0;
    for (int step = 0; step < side; ++step) {
        state ^= state << 13, state ^= state >> 17, state ^= state << 5;
        place += int(state) * 1e-9f;
    }
    out[thread_number()] = place;
}

PATTERN(scan_shared) {
    __shared__ float sums[1024];
    float sum = in[thread_number()];
    for (int distance = 1; distance < blockDim.x; distance *= 2) {
        sums[threadIdx.x] = sum;
        __syncthreads();
        if (threadIdx.x >= distance) sum += sums[threadIdx.x - distance];
        __syncthreads();
    }
    out[thread_number()] = sum;
}

PATTERN(scan_warp) {
    float sum = in[thread_number()];
    for (int distance = 1; distance < 32; distance *= 2) {
        const float earlier = __shfl_up_sync(0xffffffffu, sum, distance);
        if (threadIdx.x % 32 >= distance) sum += earlier;
    }
    out[thread_number()] = sum;
}

PATTERN(sort_bitonic) {
    __shared__ float keys[1024];
    keys[threadIdx.x] = in[thread_number()];
    for (int run = 2; run <= blockDim.x; run *= 2) {
        for (int distance = run / 2; distance > 0; distance /= 2) {
            __syncthreads();
            if (threadIdx.x & distance) continue;
            const float own = keys[threadIdx.x], other = keys[threadIdx.x + distance];
            if ((own > other) == !(threadIdx.x & run)) keys[threadIdx.x] = other, keys[threadIdx.x + distance] = own;
        }
    }
    __syncthreads();
    out[thread_number()] = keys[threadIdx.x];
}

PATTERN(sort_rank) {
    const int i = thread_number(), first = i / side * side;
    const float own = in[i];
    int rank = 0;
    for (int j = 0; j < side; ++j) rank += in[first + j] < own;
    out[first + rank] = own;
}

// A sparse matrix with four entries a row, near its diagonal.
PATTERN(lookup_sparse) {
    const int i = thread_number();
    const float4 entries = reinterpret_cast<const float4*>(in)[i / 2];
    float sum = 0;
    const float values[] = {entries.x, entries.y, entries.z, entries.w};
    for (const float value : values) sum += value * in[i + int(fabsf(value) * side)];
    out[i] = sum;
}

// Walks down a binary tree that is stored level by level.
PATTERN(lookup_tree) {
    const float key = in[thread_number()];
    int node = 1;
    while (node < side) node = 2 * node + (in[node] < key);
    out[thread_number()] = node;
}

// Each warp takes 32 logits.
PATTERN(network_softmax) {
    const float logit = 4 * in[thread_number()];
    float most = logit;
    for (int distance = 16; distance > 0; distance /= 2) most = fmaxf(most, __shfl_xor_sync(0xffffffffu, most, distance));
    const float weight = __expf(logit - most);
    float sum = weight;
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(0xffffffffu, sum, distance);
    out[thread_number()] = weight / sum;
}

// Any grid.
PATTERN(network_optimiser) {
    const int count = side * side;
    for (int i = thread_number(); i < count; i += gridDim.x * blockDim.x) {
        const float gradient = in[i], moment = 0.9f * in[count + i] + 0.1f * gradient;
        out[i] = moment;
        out[count + i] = gradient - 0.01f * moment * rsqrtf(gradient * gradient + 1e-3f);
    }
}

// A thread sums eight outputs of a dense layer, with the weights in shared memory.
PATTERN(network_dense) {
    __shared__ float weights[32][8];
    const int i = thread_number();
    float sums[8] = {};
    for (int first = 0; first < side; first += 32) {
        __syncthreads();
        for (int slot = threadIdx.x; slot < 256; slot += blockDim.x) weights[slot / 8][slot % 8] = in[8 * first + slot];
        __syncthreads();
#pragma unroll 4
        for (int k = 0; k < 32; ++k) {
            const float value = in[(first + k) * side + i];
#pragma unroll
            for (int unit = 0; unit < 8; ++unit) sums[unit] += value * weights[k][unit];
        }
    }
    float most = 0;
    for (const float sum : sums) most = fmaxf(most, sum);
    out[i] = most;
}

// A bitwise checksum of one word.
PATTERN(coding_checksum) {
    unsigned remainder = reinterpret_cast<const unsigned*>(in)[thread_number()];
#pragma unroll
    for (int bit = 0; bit < 32; ++bit) remainder = remainder >> 1 ^ (remainder & 1) * 0xEDB88320u;
    reinterpret_cast<unsigned*>(out)[thread_number()] = remainder;
}

PATTERN(coding_quantise) {
    const int i = thread_number();
    reinterpret_cast<signed char*>(out)[i] = int(127 * in[i]);
}

// Midpoint steps of a pendulum, in double precision.
PATTERN(ode_pendulum) {
    const int i = thread_number();
    double angle = in[i], speed = in[i + side];
    const auto pull = [](double x) { return x * (x * x * (1.0 / 6) - 1); };
    for (int step = 0; step < side; ++step) {
        const double middle_speed = speed + 0.005 * pull(angle), middle_angle = angle + 0.005 * speed;
        angle += 0.01 * middle_speed;
        speed += 0.01 * pull(middle_angle);
    }
    out[i] = float(angle);
}

PATTERN(tally_histogram) {
    atomicAdd(reinterpret_cast<unsigned*>(out) + int((in[thread_number()] + 1) * 511.5f), 1u);
}

// Each warp adds its part to one total.
PATTERN(tally_total) {
    float sum = in[thread_number()];
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(0xffffffffu, sum, distance);
    if (threadIdx.x % 32 == 0) atomicAdd(out, sum);
}

PATTERN(tally_columns) {
    const int i = thread_number();
    atomicAdd(out + i % side, in[i]);
}

PATTERN(scatter_sums) {
    const int i = thread_number();
    atomicAdd(out + int(fabsf(in[i]) * (side * side)), in[side * side + i]);
}

// A particle shares its charge between two cells near its own.
PATTERN(scatter_charges) {
    const int i = thread_number();
    const float shift = 4 * (in[i] + 1), share = shift - int(shift);
    atomicAdd(out + i + int(shift), share - 0.5f);
    atomicAdd(out + i + int(shift) + 1, 0.5f - share);
}

// Appends the positive elements to a ring.
PATTERN(queue_filter) {
    const float value = in[thread_number()];
    if (value > 0) out[1 + atomicAdd(reinterpret_cast<unsigned*>(out), 1u) % (side * side)] = value;
}

// The first pass of a radix sort: each element gets its rank among those of the block with the same digit.
PATTERN(queue_digits) {
    __shared__ unsigned counts[16];
    if (threadIdx.x < 16) counts[threadIdx.x] = 0;
    __syncthreads();
    const int i = thread_number();
    out[i] = atomicAdd(&counts[reinterpret_cast<const unsigned*>(in)[i] >> 8 & 15], 1u);
}

// Each element becomes the head of its bucket's list.
PATTERN(queue_buckets) {
    const int i = thread_number();
    unsigned* links = reinterpret_cast<unsigned*>(out);
    links[i] = atomicExch(links + side * side + (reinterpret_cast<const unsigned*>(in)[i] >> 4 & 0xFFFF), unsigned(i));
}

#ifdef __CUDA_ARCH__
PATTERN(image_rotate) {
    const int i = thread_number();
    const float x = i % side - 0.5f * side, y = i / side - 0.5f * side;
    out[i] = tex2D<float>(image, 0.8f * x - 0.6f * y + 0.5f * side, 0.6f * x + 0.8f * y + 0.5f * side);
}

PATTERN(image_blur) {
    const int i = thread_number();
    const float x = i % side, y = i / side;
    float sum = 0;
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) sum += tex2D<float>(image, x + 1.5f * (tap % 3), y + 1.5f * (tap / 3));
    out[i] = sum / 9;
}
#endif
