// hotspot in a C++ program, with the configuration that tuning chose. From the checkout:
//
//   nvcc -std=c++17 -arch=native -DTARGET_NVIDIA_H100_80GB_HBM3 -I results -I tunedinia_power/apps/hotspot
//        examples/hotspot_tuned.cu -o hotspot_tuned && ./hotspot_tuned
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "hotspot.h"  // After the system headers, since it defines plain lower-case macros.
#include "kernels.cu"

constexpr int ROWS = 500, COLS = 700, STEPS = 125;
constexpr double HEIGHT_M = 0.016 / ROWS, WIDTH_M = 0.016 / COLS, AMBIENT = 80;
constexpr double PER_WATT = 0.001 / (3e6 * HEIGHT_M * WIDTH_M);
constexpr float VERTICAL = PER_WATT * 0.1 * WIDTH_M / HEIGHT_M, HORIZONTAL = PER_WATT * 0.1 * HEIGHT_M / WIDTH_M;
constexpr double TO_AMBIENT = PER_WATT * 2e5 * HEIGHT_M * WIDTH_M;
constexpr double CENTRE = 1 - 2.0 * VERTICAL - 2.0 * HORIZONTAL - TO_AMBIENT;
static_assert(COLS % 4 == 0, "COLS serves as the pitch");

void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
    std::exit(1);
}

int ceil_div(int count, int divisor) { return (count + divisor - 1) / divisor; }

template <typename Kernel, typename... Arguments>
void launch(Kernel kernel, int blocks, dim3 threads, int shared_bytes, Arguments... arguments) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
    kernel<<<blocks, threads, shared_bytes>>>(arguments...);
    check(cudaGetLastError());
}

#if tiling >= REGISTER_STRIPS
const int STRIP_BLOCKS = ceil_div(ceil_div(COLS, KEPT_COLS) * ceil_div(ROWS, rows_per_thread), block_size_x / WARP);
#endif

#if tiling == HEATED_ONCE
// Takes all whole passes, leaves their result in `temp`, and returns their steps.
int take_passes(float*& temp, const float* power, float*& spare) {
    constexpr int PASSES = STEPS / fused_steps;
    static_assert(PASSES > 1, "the first pass gives only a change");
    float *gain, *other;
    for (float** array : {&gain, &other}) check(cudaMalloc(array, ROWS * COLS * sizeof(float)));
    launch(hotspot_gain, STRIP_BLOCKS, block_size_x, GAIN_SHARED_BYTES, temp, power, gain, ROWS, COLS, COLS, CENTRE,
           VERTICAL, HORIZONTAL, PER_WATT, TO_AMBIENT * AMBIENT, TO_AMBIENT);
    const float down = VERTICAL / CENTRE, across = HORIZONTAL / CENTRE;
    const float scale = std::pow((1 - TO_AMBIENT) / (1 + 2.0 * down + 2.0 * across), fused_steps);
    for (int pass = 1; pass < PASSES; ++pass, std::swap(spare, other))
        launch(hotspot_spread, STRIP_BLOCKS, block_size_x, SPREAD_SHARED_BYTES, pass == 1 ? gain : spare, gain, temp,
               other, ROWS, COLS, COLS, scale, down, across, pass % 2, pass == PASSES - 1);
    for (float* array : {gain, other}) check(cudaFree(array));
    std::swap(temp, spare);
    return PASSES * fused_steps;
}
#else
int take_passes(float*&, const float*, float*&) { return 0; }
#endif

// Takes as many steps as one launch can, and returns their number.
int advance(const float* before, const float* power, float* after, int steps_left) {
    const float centre = CENTRE, offset = TO_AMBIENT * AMBIENT + (CENTRE - centre) * 330;
    auto step = [&](auto kernel, int blocks, dim3 threads, int shared_bytes) {
        launch(kernel, blocks, threads, shared_bytes, before, power, after, ROWS, COLS, COLS, centre, VERTICAL,
               HORIZONTAL, PER_WATT, offset);
    };
    if (tiling == PLAIN || steps_left < fused_steps) {
        const dim3 threads = tiling == PLAIN ? dim3(block_size_x, block_size_y) : dim3(32, 8);
        step(hotspot_step, ceil_div(COLS, threads.x) * ceil_div(ROWS, threads.y), threads, 0);
        return 1;
    }
#if tiling == SHARED_TILES
    step(hotspot_fused, ceil_div(COLS, TILE_COLS - 2 * fused_steps) * ceil_div(ROWS, TILE_ROWS - 2 * fused_steps),
         dim3(block_size_x, block_size_y), 2 * TILE_ROWS * TILE_COLS * sizeof(float));
#elif tiling == REGISTER_STRIPS
#if power_in_shared
    const int shared_bytes = HISTORY_ROWS * block_size_x * sizeof(Cells);
#else
    const int shared_bytes = 0;
#endif
    step(hotspot_fused, STRIP_BLOCKS, block_size_x, shared_bytes);
#endif
    return fused_steps;
}

std::vector<double> on_the_cpu(std::vector<double> temp, const std::vector<float>& power) {
    std::vector<double> next(temp.size());
    auto at = [&](int row, int col) { return temp[std::clamp(row, 0, ROWS - 1) * COLS + std::clamp(col, 0, COLS - 1)]; };
    for (int step = 0; step < STEPS; ++step, temp.swap(next))
        for (int row = 0; row < ROWS; ++row)
            for (int col = 0; col < COLS; ++col) {
                const double here = at(row, col);
                next[row * COLS + col] = here + PER_WATT * power[row * COLS + col] + TO_AMBIENT * (AMBIENT - here) +
                                         VERTICAL * (at(row - 1, col) + at(row + 1, col) - 2 * here) +
                                         HORIZONTAL * (at(row, col - 1) + at(row, col + 1) - 2 * here);
            }
    return temp;
}

int main() {
    std::mt19937 generator(1);
    std::uniform_real_distribution<float> unit;
    std::vector<float> temp(ROWS * COLS), power(ROWS * COLS);
    for (float& kelvin : temp) kelvin = 320 + 25 * unit(generator);
    for (float& watts : power) watts = 3e6 * HEIGHT_M * WIDTH_M * unit(generator);
    const std::vector<double> expected = on_the_cpu({temp.begin(), temp.end()}, power);

    const size_t bytes = temp.size() * sizeof(float);
    float *before, *after, *device_power;
    for (float** array : {&before, &after, &device_power}) check(cudaMalloc(array, bytes));
    check(cudaMemcpy(before, temp.data(), bytes, cudaMemcpyHostToDevice));
    check(cudaMemcpy(device_power, power.data(), bytes, cudaMemcpyHostToDevice));
    int done = take_passes(before, device_power, after);
    for (; done < STEPS; std::swap(before, after)) done += advance(before, device_power, after, STEPS - done);
    check(cudaMemcpy(temp.data(), before, bytes, cudaMemcpyDeviceToHost));

    int wrong = 0;
    for (size_t cell = 0; cell < temp.size(); ++cell) wrong += !(std::fabs(temp[cell] - expected[cell]) <= 2e-3);
    std::printf("tiling=%d fused_steps=%d: %d cells are off by more than 0.002 K\n", tiling, fused_steps, wrong);
    return wrong != 0;
}
