// The entry points: each kernel for both value types and, where it matters,
// both head sizes. `make ptx` turns this file into kernels.ptx.
#ifndef STAND_IN
#include "primitives.cuh"
#endif

#include "elementwise.cuh"
#include "attention.cuh"

#define KERNEL(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, blocks)

#define ATTENTION_KERNEL(name, T, D, blocks)                                                                        \
  KERNEL(WARPS * 32, blocks)                                                                                        \
  name##_##T##_##D(char* out, float* partials, float* masses, const uint4* qkv, const uint4* pool,                  \
                   const int* tables, const Work* work, u32 heads, u32 group, u32 block_bits, int window) {         \
    name<T, D>({out, partials, masses, qkv, pool, tables, heads, group, block_bits, window}, work);                 \
  }

#define HEAD_KERNELS(T, D)                                                                                          \
  ATTENTION_KERNEL(prefill, T, D, 2)                                                                                \
  ATTENTION_KERNEL(decode, T, D, 3)                                                                                 \
  KERNEL(128, 4)                                                                                                    \
  merge_##T##_##D(uint2* out, const float4* partials, const float* masses, const Merge* merges, u32 heads) {        \
    merge<T, D>(out, partials, masses, merges, heads);                                                              \
  }                                                                                                                 \
  KERNEL(128, 8)                                                                                                    \
  rope_##T##_##D(uint4* qkv, uint4* pool, const uint4* bias, const uint4* head_gains,                               \
                 const uint4* turns, const int* positions, const int* slots, u32 heads, u32 kv_heads,               \
                 u32 block_size, float epsilon) {                                                                   \
    rope<T, D>(qkv, pool, bias, head_gains, turns, positions, slots, heads, kv_heads, block_size, epsilon);         \
  }

#define KERNELS(T)                                                                                                  \
  HEAD_KERNELS(T, 64)                                                                                               \
  HEAD_KERNELS(T, 128)                                                                                              \
  KERNEL(256, 4) fill_##T(uint4* out, u64 vectors, u32 stream, float centre, float spread) {                        \
    fill<T>(out, vectors, stream, centre, spread);                                                                  \
  }                                                                                                                 \
  KERNEL(1024, 1)                                                                                                   \
  norm_##T(uint4* out, uint4* residual, const uint4* source, const uint4* delta, const int* rows,                   \
           const uint4* weight, u32 vectors, float epsilon) {                                                       \
    norm<T>(out, residual, source, delta, rows, weight, vectors, epsilon);                                          \
  }                                                                                                                 \
  KERNEL(256, 4) swiglu_##T(uint4* out, const uint4* gate_up, u32 vectors) { swiglu<T>(out, gate_up, vectors); }    \
  KERNEL(1024, 1) sample_##T(int* tokens, const uint4* logits, const u32* seeds, u32 vocabulary, u32 vectors) {     \
    sample<T>(tokens, logits, seeds, vocabulary, vectors);                                                          \
  }

KERNELS(BF16)
KERNELS(FP16)
