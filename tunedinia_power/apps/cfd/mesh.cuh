// The mesh, and how it lies in memory.
#pragma once
#include "../streaming.cuh"

constexpr int FACES = 4;
constexpr int WALL = -1;  // A neighbour below this is the far field.

struct __align__(16) Face {
    int across;
    float normal[3];
};

// The mesh as given has an array for each of a cell's 16 numbers. Renumbering leaves an array for each of its faces.
__device__ __forceinline__ Face load_face(const int* mesh, int face, int index, size_t pitch) {
    Pack<int, 4> words;
    if (renumbered) {
        words = load_once<4, load_hint>(mesh + 4 * (face * pitch + index));
    } else {
#pragma unroll
        for (int word = 0; word < 4; ++word)
            words[word] = load_once<1, load_hint>(mesh + (4 * face + word) * pitch + index)[0];
    }
    return {words[0], {__int_as_float(words[1]), __int_as_float(words[2]), __int_as_float(words[3])}};
}
