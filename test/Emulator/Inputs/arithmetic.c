// Expressions that lead the compiler to most ALU instructions. The test takes
// the host's results as the right ones.

typedef VECTOR(f16, 2) f16x2;
typedef VECTOR(i16, 2) i16x2;
typedef VECTOR(u16, 2) u16x2;
typedef VECTOR(u8, 4) u8x4;
typedef VECTOR(float, 2) f32x2;

typedef struct {
  u64 q[3];
  double d[3];
  float f[4];
  f16x2 h[4];
} Input;

#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max
#define FMA __builtin_elementwise_fma
#define ABS __builtin_elementwise_abs

// NaNs differ between machines in their payload.
static inline u64 fromF16(f16 x) { return x != x ? 1 : BITS(u16, x); }
static inline u64 fromF32(float x) { return x != x ? 1 : BITS(u32, x); }
static inline u64 fromF64(double x) { return x != x ? 1 : BITS(u64, x); }
static inline u64 fromF16x2(f16x2 x) {
  return fromF16(x.x) | fromF16(x.y) << 16;
}
static inline u64 fromF32x2(f32x2 x) {
  return fromF32(x.x) | fromF32(x.y) << 32;
}

static inline u16 toBf16(float x) {
#ifdef __AMDGCN__
  return BITS(u16, (__bf16)x);
#else
  return (BITS(u32, x) + 0x7fff + (BITS(u32, x) >> 16 & 1)) >> 16;
#endif
}

// Each result comes with its line, so that the test can name it.
#ifdef __AMDGCN__
#define PUT(...) *out++ = (__VA_ARGS__);
#else
#define PUT(...) *lines++ = __LINE__, *out++ = (__VA_ARGS__);
#define GLOBAL
#endif

#define INTEGERS(T, U, N)                                                      \
  {                                                                            \
    T a = in->q[0], b = in->q[1], c = in->q[2];                                \
    PUT((T)((u64)a + b))                                                       \
    PUT((T)((u64)a - b))                                                       \
    PUT((T)((u64)a * b + c))                                                   \
    PUT((T)(a >> (b & (N - 1))))                                               \
    PUT((T)((U)a << (b & (N - 1))))                                            \
    PUT((T)MIN(a, b))                                                          \
    PUT((T)MAX(MAX(a, b), c))                                                  \
    PUT((T)MIN(MAX(a, (T)3), (T)77))                                           \
    PUT((T)__builtin_elementwise_add_sat(a, b))                                \
    PUT((T)__builtin_elementwise_sub_sat(a, b))                                \
    PUT(a < b ? c : a)                                                         \
    PUT((a >= c) + 2 * (a == b) + 4 * (b > 1000 % (1L << (N - 2))))            \
    PUT((T)(a / 7))                                                            \
    PUT(b && b != (T) - 1 ? (T)(a / b ^ a % b) : 0)                            \
    PUT((T)((a & b) | (~a & c)))                                               \
    PUT((T)(~(a ^ b) | c))                                                     \
  }

#define FLOATS(T, from, x, y, z)                                               \
  {                                                                            \
    T a = x, b = y, c = z;                                                     \
    PUT(from(a + b))                                                           \
    PUT(from(-a * ABS(b)))                                                     \
    PUT(from((T)4 - a))                                                        \
    PUT(from(FMA(a, b, -c)))                                                   \
    PUT(from(FMA(a, (T)3.25, c)))                                              \
    PUT(from(FMA(a, b, (T)1.75)))                                              \
    PUT(from(a / b))                                                           \
    PUT(from(__builtin_elementwise_minnum(a, b) + (T)0))                       \
    PUT(from(                                                                  \
        __builtin_elementwise_maxnum(__builtin_elementwise_maxnum(a, b), c) +  \
        (T)0))                                                                 \
    PUT(from(__builtin_elementwise_minnum(                                     \
                 __builtin_elementwise_maxnum(a * b, (T)0), (T)1) +            \
             (T)0))                                                            \
    PUT(from(__builtin_elementwise_maximum(a, b)))                             \
    PUT(from(__builtin_elementwise_copysign(a, b == b ? b : (T)1)))            \
    PUT(from(__builtin_elementwise_floor(a)))                                  \
    PUT(from(__builtin_elementwise_ceil(b)))                                   \
    PUT(from(__builtin_elementwise_trunc(a)))                                  \
    PUT(from(__builtin_elementwise_roundeven(c)))                              \
    PUT(from(__builtin_elementwise_sqrt(a)))                                   \
    PUT((a < b) + 2 * !(a >= c) + 4 * (b == c) +                               \
        8 * __builtin_isunordered(a, c))                                       \
    PUT(__builtin_isfpclass(a, 0x18c) + 2 * __builtin_isfpclass(b, 0x253))     \
    PUT(ABS(a) < 30000 ? (i32)a : 0)                                           \
    PUT(a > 0 && a < 60000 ? (u16)a : 0)                                       \
    PUT(from((T)(i16)in->q[0]))                                                \
    PUT(from((T)(u8)(in->q[1] >> 8)))                                          \
    PUT(fromF32(a))                                                            \
    PUT(fromF64(b))                                                            \
    PUT(fromF16(c))                                                            \
  }

__attribute__((always_inline)) static inline int
evaluate(const GLOBAL Input *restrict in, GLOBAL u64 *restrict out,
         int *lines) {
  GLOBAL u64 *first = out;
  INTEGERS(i8, u8, 8)
  INTEGERS(i16, u16, 16)
  INTEGERS(u16, u16, 16)
  INTEGERS(i32, u32, 32)
  INTEGERS(u32, u32, 32)
  INTEGERS(i64, u64, 64)
  INTEGERS(u64, u64, 64)
  FLOATS(f16, fromF16, in->h[0].x, in->h[1].y, in->h[2].y)
  FLOATS(float, fromF32, in->f[0], in->f[1], in->f[2])
  FLOATS(double, fromF64, in->d[0], in->d[1], in->d[2])

  u32 a = in->q[0], b = in->q[1], c = in->q[2];
  PUT(__builtin_popcountl(in->q[0]))
  PUT(__builtin_clzg(a, 32) + 64 * __builtin_ctzg(in->q[1], 64))
  PUT(__builtin_bitreverse32(a) ^ __builtin_bswap32(b))
  PUT(__builtin_rotateleft32(a, b))
  PUT((a >> 5 & 0x3ff) + ((i32)(b << 7) >> 20))
  PUT((a & 0xffffff) * (b >> 8) + c)
  PUT((i64)((i32)a >> 8) * ((i32)b >> 8))
  PUT((u64)a * b + in->q[2])
  PUT((u64)((i64)(i32)a * (i32)b) + in->q[2])
  PUT((a << 3) + b + ((b + c) << 2))
  PUT((in->q[0] << 2) + in->q[1])
  PUT((u32)ABS((i32)(a | 1)))
  PUT(BITS(u32,
           __builtin_shufflevector(BITS(u8x4, a), BITS(u8x4, b), 5, 0, 3, 6)))
  PUT(BITS(u32, BITS(u8x4, a) + BITS(u8x4, b)))
  PUT(BITS(u32, BITS(u16x2, a) * BITS(u16x2, b).yx + (u16)3))
  PUT(BITS(u32, MAX(BITS(i16x2, a), BITS(i16x2, b)) >> (i16)2))
  PUT(BITS(u32, __builtin_elementwise_sub_sat(BITS(i16x2, a), BITS(i16x2, b))))

  f16x2 h = in->h[0], g = in->h[1];
  f32x2 p = {in->f[0], in->f[1]}, r = {in->f[2], in->f[3]};
  PUT(fromF16x2(FMA(h, -g.yx, in->h[2])))
  PUT(fromF16x2(h * (f16)2 + (f16x2){1, -0.5}))
  PUT(fromF32x2(FMA(p, r.yx, -p.xx)))
  PUT(fromF32x2(p * 0.5f + r))
  PUT(fromF16x2(__builtin_convertvector(p, f16x2)))
  PUT(fromF32(FMA((float)h.y, -(float)g.x, p.x)))
  PUT(fromF16((f16)FMA((float)h.x, (float)g.y, 1.0f)))
  PUT(fromF32((float)in->q[0]) ^ fromF64((double)(i64)in->q[1]))
  PUT(ABS(p.x) < 1e18f ? (i64)p.x : 0)
  PUT(fromF32(__builtin_ldexpf(p.x, (i8)a)))
  PUT(p.y == p.y ? toBf16(p.y) : 0)

  // The last four are compared with a tolerance.
  float small = (i16)a / 4096.0f;
  PUT(fromF32(__builtin_expf(small)))
  PUT(fromF32(__builtin_logf(small + 10)))
  PUT(fromF32(__builtin_sinf(small) + 2))
  PUT(fromF32(__builtin_cosf(small) + 2))
  return out - first;
}

#ifdef __AMDGCN__
KERNEL perLane(const GLOBAL Input *restrict in, GLOBAL u64 *restrict out,
               u32 count) {
  u32 i = GROUP * 64 + THREAD;
  evaluate(in + i, out + i * count, 0);
}

// The same value in all lanes goes to the scalar ALU.
KERNEL perWave(const GLOBAL Input *restrict in, GLOBAL u64 *restrict out,
               u32 count) {
  evaluate(in + GROUP, out + GROUP * count, 0);
}
#else
int onHost(const Input *in, u64 *out, int *lines) {
  return evaluate(in, out, lines);
}
#endif
