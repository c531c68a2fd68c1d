// Runs the kernels. Each CUDA thread is a fiber that parks at barriers and at
// warp-wide instructions, and each warp runs as far as it can before the next
// starts, so that a missing barrier gives wrong numbers. Shared memory starts
// out as NaN, and so does the target of an asynchronous copy until it is awaited.
//
// STANDIN_SKIP_BARRIER=N removes the Nth __syncthreads of the source, from 0.
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "standin.h"

typedef uint32_t u32;
typedef unsigned long long u64;

namespace {

enum State { RUNNING, AT_WARP, AT_BARRIER, DONE };

struct Copy {
  u32 to;
  const void* from;
  int group;
};

struct Fiber;
typedef void (*WarpOperation)(Fiber* lanes);

struct Fiber {
  void* context[5];
  bool started;
  State state;
  int barrier;
  WarpOperation operation;
  u32 in[6], *out;  // its operands
  std::vector<Copy> copies;
  int groups;  // committed so far
};

constexpr int MAX_THREADS = 1024, STACK_BYTES = 64 << 10;
Fiber fibers[MAX_THREADS], *self;
void* scheduler[5];
const Call* kernel;
alignas(128) char shared[100 << 10];
u32 shared_bytes;
Dim threadIdx, blockIdx, blockDim, gridDim;

// The compiler must assume nothing about what these functions change.
#define SWITCHES_STACK __attribute__((noipa))

SWITCHES_STACK void jump(void** to) { __builtin_longjmp(to, 1); }

SWITCHES_STACK void park(State state) {
  self->state = state;
  if (!__builtin_setjmp(self->context)) jump(scheduler);
}

void fiber_main() {
  for (;;) {
    (*kernel)();
    if (!self->copies.empty()) violation("a thread ended with a copy in flight");
    park(DONE);
  }
}

SWITCHES_STACK void resume(u32 thread) {
  self = &fibers[thread];
  threadIdx.x = thread;
  if (__builtin_setjmp(scheduler)) return;
  if (self->started) jump(self->context);
  self->started = true;
  static ucontext_t first;
  getcontext(&first);
  first.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
  makecontext(&first, fiber_main, 0);
  setcontext(&first);
}

void run_warp(u32 first) {
  Fiber* lanes = fibers + first;
  for (;;) {
    for (u32 lane = 0; lane < 32; lane++)
      if (lanes[lane].state == RUNNING) resume(first + lane);
    const auto parked = [](const Fiber& f) { return f.state == AT_WARP; };
    if (std::none_of(lanes, lanes + 32, parked)) return;
    for (u32 lane = 0; lane < 32; lane++) {
      if (!parked(lanes[lane]) || lanes[lane].operation != lanes[0].operation)
        violation("a warp-wide instruction was not reached by the whole warp");
      lanes[lane].state = RUNNING;
    }
    lanes[0].operation(lanes);
  }
}

void run_block(bool backwards) {
  const u32 warps = blockDim.x / 32;
  memset(shared, 0xff, shared_bytes);
  for (u32 t = 0; t < blockDim.x; t++) fibers[t].state = RUNNING, fibers[t].groups = 0;
  for (;;) {
    for (u32 w = 0; w < warps; w++) run_warp(32 * (backwards ? warps - 1 - w : w));
    for (u32 t = 0; t < blockDim.x; t++)
      if (fibers[t].state != fibers[0].state || (fibers[0].state == AT_BARRIER && fibers[t].barrier != fibers[0].barrier))
        violation("a barrier was not reached by the whole block");
    if (fibers[0].state == DONE) return;
    for (u32 t = 0; t < blockDim.x; t++) fibers[t].state = RUNNING;
  }
}

void barrier(int number) {
  static const long skipped = setting("STANDIN_SKIP_BARRIER", -1);
  if (number == skipped) return;
  self->barrier = number;
  park(AT_BARRIER);
}

void warp_wide(WarpOperation operation, void* out) {
  self->operation = operation;
  self->out = (u32*)out;
  park(AT_WARP);
}

char* shared_vector(u32 address) {
  if (address % 16 || address + 16 > shared_bytes) violation("shared address %u is misaligned or past %u", address, shared_bytes);
  return shared + address;
}

template <bool transposed>
void ldmatrix(Fiber* lanes) {
  for (int matrix = 0; matrix < 4; matrix++) {
    uint16_t m[8][8];
    u32 banks = 0;
    for (int row = 0; row < 8; row++) {
      const u32 address = lanes[8 * matrix + row].in[0];
      memcpy(m[row], shared_vector(address), 16);
      banks |= 1 << (address / 16 % 8);
    }
    if (banks != 0xff) violation("ldmatrix has a bank conflict");
    for (int lane = 0; lane < 32; lane++) {
      const int g = lane / 4, t = lane % 4;
      lanes[lane].out[matrix] = transposed ? m[2 * t][g] | u32(m[2 * t + 1][g]) << 16 : m[g][2 * t] | u32(m[g][2 * t + 1]) << 16;
    }
  }
}

// The places of elements a0..a7, b0..b3 and c0..c3 are those that the PTX manual gives for mma.m16n8k16.
template <float decode(uint16_t)>
void mma_m16n8k16(Fiber* lanes) {
  float a[16][16], b[16][8], c[16][8] = {};
  for (int lane = 0; lane < 32; lane++) {
    const int g = lane >> 2, t = lane % 4;
    const auto element = [&](int i) { return decode(lanes[lane].in[i / 2] >> (i % 2 * 16)); };
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) a[i < 2 || (4 <= i && i < 6) ? g : g + 8][t * 2 + (i & 1) + (i >= 4 ? 8 : 0)] = element(i);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) b[t * 2 + (i & 1) + (i >= 2 ? 8 : 0)][g] = element(8 + i);
  }
  for (int row = 0; row < 16; row++)
    for (int k = 0; k < 16; k++)
      for (int column = 0; column < 8; column++) c[row][column] += a[row][k] * b[k][column];
  for (int lane = 0; lane < 32; lane++)
    for (int i = 0; i < 4; i++) ((float*)lanes[lane].out)[i] += c[(lane >> 2) + (i < 2 ? 0 : 8)][lane % 4 * 2 + (i & 1)];
}

template <float decode(uint16_t), uint16_t encode(float)>
struct Half {
  static u32 pack(float first, float second) { return encode(first) | u32(encode(second)) << 16; }
  static auto unpack(u32 pair);
  static void mma(float (&c)[4], const u32 (&a)[4], u32 b0, u32 b1) {
    std::copy(a, a + 4, self->in);
    self->in[4] = b0, self->in[5] = b1;
    warp_wide(mma_m16n8k16<decode>, c);
  }
};

}  // namespace

// What CUDA C++ provides.

#define __global__
#define __launch_bounds__(threads, blocks)
#define __syncthreads() barrier(__COUNTER__)
#define __sinf sinf
#define __cosf cosf

struct alignas(8) uint2 { u32 x, y; };
struct alignas(16) uint4 { u32 x, y, z, w; };
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
static uint2 make_uint2(u32 x, u32 y) { return {x, y}; }
static uint4 make_uint4(u32 x, u32 y, u32 z, u32 w) { return {x, y, z, w}; }
static float2 make_float2(float x, float y) { return {x, y}; }
static float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
static float __uint_as_float(u32 bits) { return same_bits<float>(bits); }
static float __fdividef(float x, float y) { return x / y; }
static float rsqrtf(float x) { return 1 / sqrtf(x); }
using std::min;

static void __syncwarp() { warp_wide([](Fiber*) {}, nullptr); }

template <class V>
static V __shfl_sync(u32, V value, u32 from) {
  self->in[0] = same_bits<u32>(value), self->in[1] = from % 32;
  warp_wide([](Fiber* lanes) { for (int i = 0; i < 32; i++) *lanes[i].out = lanes[lanes[i].in[1]].in[0]; }, &value);
  return value;
}

template <class V>
static V __shfl_xor_sync(u32 mask, V value, u32 step) { return __shfl_sync(mask, value, threadIdx.x ^ step); }

// What primitives.cuh provides.

#define DEVICE inline

template <float decode(uint16_t), uint16_t encode(float)>
auto Half<decode, encode>::unpack(u32 pair) { return make_float2(decode(pair), decode(pair >> 16)); }

typedef Half<from_bf16, to_bf16> BF16;
typedef Half<from_fp16, to_fp16> FP16;

static char* shared_memory() { return shared; }
static u32 shared_address(const void* p) { return (const char*)p - shared; }
static float fast_exp2(float x) { return exp2f(x); }
static float fast_log2(float x) { return log2f(x); }

static void copy_async(u32 to, const void* from) {
  if ((uintptr_t)from % 16) violation("cp.async reads a misaligned address");
  memset(shared_vector(to), 0xff, 16);
  self->copies.push_back({to, from, self->groups});
}

static void commit_copies() { self->groups++; }

template <int Pending>
static void wait_copies() {
  auto copy = self->copies.begin();
  for (; copy != self->copies.end() && copy->group < self->groups - Pending; ++copy) memcpy(shared + copy->to, copy->from, 16);
  self->copies.erase(self->copies.begin(), copy);
}

static void load_matrices(u32 (&r)[4], u32 row) { self->in[0] = row, warp_wide(ldmatrix<false>, r); }
static void load_matrices_transposed(u32 (&r)[4], u32 row) { self->in[0] = row, warp_wide(ldmatrix<true>, r); }

#define STAND_IN
#include "../../internal/kernels/kernels.cu"

template <class... Arguments, size_t... i>
static Call bind_each(void (*function)(Arguments...), void** arguments, std::index_sequence<i...>) {
  return std::bind(function, *(Arguments*)arguments[i]...);
}

template <class... Arguments>
static Call bind_all(void (*function)(Arguments...), void** arguments) {
  return bind_each(function, arguments, std::index_sequence_for<Arguments...>());
}

#define ENTRY(name) {#name, [](void** arguments) { return bind_all(name, arguments); }}
#define HEAD_ENTRIES(T, D) ENTRY(prefill_##T##_##D), ENTRY(decode_##T##_##D), ENTRY(merge_##T##_##D), ENTRY(rope_##T##_##D)
#define ENTRIES(T) HEAD_ENTRIES(T, 64), HEAD_ENTRIES(T, 128), ENTRY(fill_##T), ENTRY(norm_##T), ENTRY(swiglu_##T), ENTRY(sample_##T)

Binder find_kernel(const char* name) {
  static const std::map<std::string, Binder> entries = {ENTRIES(BF16), ENTRIES(FP16)};
  const auto found = entries.find(name);
  return found == entries.end() ? nullptr : found->second;
}

void run_grid(const Call& call, Dim grid, unsigned threads, unsigned bytes) {
  kernel = &call, gridDim = grid, blockDim = {threads, 1}, shared_bytes = bytes;
  memset(shared + bytes, 0x55, 256);
  for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++)
    for (blockIdx.x = 0; blockIdx.x < grid.x; blockIdx.x++) run_block((blockIdx.x + blockIdx.y) % 2);
  if (std::count(shared + bytes, shared + bytes + 256, 0x55) != 256) violation("a kernel wrote past its shared memory");
}
