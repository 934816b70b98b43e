// What the code needs, in the C of GCC and Clang.

#ifndef LINKAGE
#define LINKAGE __attribute__((visibility("hidden")))
#endif
#define INLINE static inline __attribute__((always_inline, unused))
#define BLOCK LINKAGE __attribute__((noinline))
#define MAY_ALIAS __attribute__((may_alias))  // Buffers of all types share the workspace.
#define ALIGNED __attribute__((aligned(64)))
#define LIBM(name) __builtin_##name
#define PREFETCH __builtin_prefetch
#define SET_IF_ZERO(place, value) __sync_bool_compare_and_swap(&(place), 0, value)
#define BUFFER_AT(memory, offset) (void *)((memory) + (offset))

#include "scalars.h"

#define VECTOR_OF(T, N) T __attribute__((vector_size(sizeof(T) * (N))))
#define EACH_LANE(N) _Pragma("GCC unroll 64") for (int lane = 0; lane < (N); lane++)
#define BITCAST(T, x) REINTERPRET(__typeof__(x), T, x)

// Before version 12, this attribute would also undo GCC's other options.
#if __GNUC__ >= 12 && !defined __clang__
#define INTERLEAVED __attribute__((optimize("schedule-insns", "sched-pressure")))
#else
#define INTERLEAVED
#endif

#ifdef __clang__
#define SHUFFLE(MASK, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(MASK, a, b, ...) __builtin_shuffle(a, b, (MASK){__VA_ARGS__})
#endif

// Where one instruction serves a vector of type V, this returns by it. The rest folds away.
#define NATIVE(V, T, BITS, E, ...) \
  if (sizeof(V) * 8 == BITS && sizeof(T) == sizeof(E)) { \
    typedef VECTOR_OF(E, BITS / 8 / sizeof(E)) R; \
    return BITCAST(V, __VA_ARGS__); \
  }
#define R(x) BITCAST(R, x)

#if defined __AVX512F__ && !defined __clang__
#define X86_512 NATIVE
#else
#define X86_512(...)
#endif
#if defined __FMA__ && defined __AVX2__ && !defined __clang__
#define X86_256 NATIVE
#else
#define X86_256(...)
#endif
#if defined __aarch64__ && !defined __clang__
#define NEON(V, T, NAME, ...) \
  NATIVE(V, T, 128, f32, __builtin_aarch64_##NAME##v4sf(__VA_ARGS__)) \
  NATIVE(V, T, 128, f64, __builtin_aarch64_##NAME##v2df(__VA_ARGS__)) \
  NATIVE(V, T, 64, f32, __builtin_aarch64_##NAME##v2sf(__VA_ARGS__))
#else
#define NEON(...)
#endif

// The compilers have no builtin in common for these, nor has GCC one that kept its name.
#ifdef __aarch64__
#define NEON_ASM_ON(V, T, BITS, E, TEXT, a, b) \
  NATIVE(V, T, BITS, E, ({ R r; __asm__(TEXT : "=w"(r) : "w"(R(a)), "w"(R(b))); r; }))
#define NEON_ASM(V, T, TEXT, a, b) \
  NEON_ASM_ON(V, T, 128, f32, TEXT(".4s"), a, b) \
  NEON_ASM_ON(V, T, 128, f64, TEXT(".2d"), a, b) \
  NEON_ASM_ON(V, T, 64, f32, TEXT(".2s"), a, b)
#define FMAX(LANES) "fmax %0" LANES ", %1" LANES ", %2" LANES
#define FMIN(LANES) "fmin %0" LANES ", %1" LANES ", %2" LANES
#define FSQRT(LANES) "fsqrt %0" LANES ", %1" LANES
#else
#define NEON_ASM(...)
#endif

// Between four bytes and four i16. GCC would keep the bytes out of NEON's registers.
#if defined __aarch64__ && !defined __clang__
#define BY_NEON(TEXT, T, x) ({ T r; __asm__(TEXT : "=w"(r) : "w"(x)); r; })
#define WIDEN_I(x, V) BY_NEON("sxtl %0.8h, %1.8b", V, BITCAST(f32, x))
#define WIDEN_U(x, V) BY_NEON("uxtl %0.8h, %1.8b", V, BITCAST(f32, x))
#define NARROW(x, V) REINTERPRET(f32, V, BY_NEON("xtn %0.8b, %1.8h", f32, x))
#else
#define WIDEN_I __builtin_convertvector
#define WIDEN_U __builtin_convertvector
#define NARROW __builtin_convertvector
#endif

// GCC would narrow eight words lane by lane.
#if defined __AVX2__ && !defined __AVX512VL__ && !defined __clang__
INLINE ui64 irc_low_bytes(VECTOR_OF(i32, 8) words) {
  typedef VECTOR_OF(ui8, 32) bytes;
  bytes picks = (bytes)((VECTOR_OF(i32, 8)){0, 0, 0, 0, 0x10101010, 0x10101010, 0x10101010,
                                            0x10101010} + 0x0C080400);
  words = (VECTOR_OF(i32, 8))__builtin_shuffle((bytes)words, picks);
  return ((VECTOR_OF(ui64, 4))__builtin_shuffle(words, (VECTOR_OF(i32, 8)){0, 4}))[0];
}
INLINE i32 irc_four_low_bytes(VECTOR_OF(ui8, 16) words) {
  return ((VECTOR_OF(i32, 4))__builtin_shuffle(words, (VECTOR_OF(ui8, 16)){0, 4, 8, 12}))[0];
}
#define LOW_BYTES(x, N) \
  (N == 8 && sizeof(x) == 32 \
       ? BITCAST(VECTOR_OF(ui8, N), irc_low_bytes(BITCAST(VECTOR_OF(i32, 8), x))) \
   : N == 4 && sizeof(x) == 16 \
       ? BITCAST(VECTOR_OF(ui8, N), irc_four_low_bytes(BITCAST(VECTOR_OF(ui8, 16), x))) \
       : __builtin_convertvector(x, VECTOR_OF(ui8, N)))
#else
#define LOW_BYTES(x, N) __builtin_convertvector(x, VECTOR_OF(ui8, N))
#endif

// Between f16 and f32, eight lanes at a time.
#define BY_EIGHTS(x, V, FROM, TO, ...) ({ \
  union { __typeof__(x) whole; VECTOR_OF(FROM, 8) eights[sizeof(V) / sizeof(TO) / 8]; } from = {x}; \
  union { V whole; VECTOR_OF(TO, 8) eights[sizeof(V) / sizeof(TO) / 8]; } to; \
  EACH_LANE((int)(sizeof(V) / sizeof(TO) / 8)) to.eights[lane] = __VA_ARGS__; \
  to.whole; })
#ifdef __F16C__
#define FROM_F16(x, V) BY_EIGHTS(x, V, short, float, __builtin_ia32_vcvtph2ps256(from.eights[lane]))
#define TO_F16(x, V) BY_EIGHTS(x, V, float, short, __builtin_ia32_vcvtps2ph256(from.eights[lane], 0))
#else
#define FROM_F16(x, V) __builtin_convertvector((VECTOR_OF(_Float16, sizeof(V) / 4))x, V)
#define TO_F16(x, V) (V) __builtin_convertvector(x, VECTOR_OF(_Float16, sizeof(V) / 2))
#endif

// The condition is narrowed first, since GCC remarks on an argument that is wider than a register.
#define WHERE(V, condition, a, b) where_##V(__builtin_convertvector(condition, mask_##V), a, b)

// N lanes of T, with BITS an integer as wide. `count` lanes, `stride` apart, touch memory.
#define VECTOR(T, N, BITS) \
  typedef VECTOR_OF(T, N) T##x##N; \
  INLINE T##x##N splat_##T##x##N(T x) { return x - (T##x##N){0}; } \
  typedef T##x##N T##x##N##_t __attribute__((aligned(1), may_alias)); \
  INLINE T##x##N load_##T##x##N(const T *p) { return *(const T##x##N##_t *)p; } \
  INLINE void store_##T##x##N(T *p, T##x##N v) { *(T##x##N##_t *)p = v; } \
  INLINE T##x##N load_part_##T##x##N(const T *p, i64 stride, int count) { \
    if (stride == 1) { \
      X86_512(T##x##N, T, 512, f32, \
              __builtin_ia32_loadups512_mask((const f32 *)p, (R){0}, (1u << count) - 1)) \
      X86_256(T##x##N, T, 256, f32, __builtin_ia32_maskloadps256( \
              (const R *)p, (VECTOR_OF(int, 8)){0, 1, 2, 3, 4, 5, 6, 7} < count)) \
    } \
    T##x##N v = {0}; \
    EACH_LANE(N) if (lane < count) v[lane] = p[lane * stride]; \
    return v; \
  } \
  INLINE void store_part_##T##x##N(T *p, T##x##N v, i64 stride, int count) { \
    /* With memcpy, GCC would keep v in memory throughout the loop that computes it. */ \
    typedef VECTOR_OF(T, 4) __attribute__((aligned(1), may_alias)) four; \
    const int fours = stride == 1 && __builtin_constant_p(count) ? count / 4 : 0; \
    EACH_LANE(N / 4) if (lane < fours) ((four *)p)[lane] = (four){ \
        v[4 * lane % N], v[(4 * lane + 1) % N], v[(4 * lane + 2) % N], v[(4 * lane + 3) % N]}; \
    EACH_LANE(N) if (4 * fours <= lane && lane < count) p[lane * stride] = v[lane]; \
  } \
  typedef VECTOR_OF(BITS, N) mask_##T##x##N; \
  INLINE T##x##N where_##T##x##N(mask_##T##x##N mask, T##x##N a, T##x##N b) { \
    typedef mask_##T##x##N bits; \
    return (T##x##N)((mask & (bits)a) | (~mask & (bits)b)); \
  }

#if __clang_major__ >= 17 && (defined __FMA__ || defined __ARM_FEATURE_FMA)
#define WHOLE_FMA(V, T) return __builtin_elementwise_fma(a, b, c);
#else
#define WHOLE_FMA(V, T) \
  X86_512(V, T, 512, f32, __builtin_ia32_vfmaddps512_mask(R(a), R(b), R(c), -1, 4)) \
  X86_512(V, T, 512, f64, __builtin_ia32_vfmaddpd512_mask(R(a), R(b), R(c), -1, 4)) \
  X86_256(V, T, 256, f32, __builtin_ia32_vfmaddps256(R(a), R(b), R(c))) \
  X86_256(V, T, 256, f64, __builtin_ia32_vfmaddpd256(R(a), R(b), R(c))) \
  X86_256(V, T, 128, f32, __builtin_ia32_vfmaddps(R(a), R(b), R(c))) \
  NEON(V, T, fma, R(a), R(b), R(c))
#endif

#define CHOICE(NAME, V, T, BEATS, X86_NAME) \
  INLINE V NAME##_##V(V a, V b) { \
    X86_512(V, T, 512, f32, __builtin_ia32_##X86_NAME##ps512_mask(R(a), R(b), R(a), -1, 4)) \
    X86_512(V, T, 512, f64, __builtin_ia32_##X86_NAME##pd512_mask(R(a), R(b), R(a), -1, 4)) \
    X86_256(V, T, 256, f32, __builtin_ia32_##X86_NAME##ps256(R(a), R(b))) \
    X86_256(V, T, 256, f64, __builtin_ia32_##X86_NAME##pd256(R(a), R(b))) \
    X86_256(V, T, 128, f32, __builtin_ia32_##X86_NAME##ps(R(a), R(b))) \
    return WHERE(V, a BEATS b, a, b); \
  }

#define SIGNED_CHOICE(NAME, V, T, BEATS, X86_NAME) \
  INLINE V NAME##_##V(V a, V b) { \
    X86_512(V, T, 512, int, __builtin_ia32_p##X86_NAME##sd512_mask(R(a), R(b), R(a), -1)) \
    X86_256(V, T, 256, int, __builtin_ia32_p##X86_NAME##sd256(R(a), R(b))) \
    return WHERE(V, a BEATS b, a, b); \
  }

#define SIGNED_VECTOR(T, N, BITS) \
  VECTOR(T, N, BITS) \
  SIGNED_CHOICE(larger, T##x##N, T, >, max) \
  SIGNED_CHOICE(smaller, T##x##N, T, <, min)

// NaN wins. The passes leave these only to a target that has them as instructions.
#define EXTREMUM(NAME, V, T, BEATS, TEXT) \
  INLINE V NAME##_##V(V a, V b) { \
    NEON_ASM(V, T, TEXT, a, b) \
    return WHERE(V, (a BEATS b) | (a != a), a, b); \
  }

#define ROUNDING(NAME, V, T, N, LIBM_NAME, MODE) \
  INLINE V NAME##_##V(V a) { \
    X86_512(V, T, 512, f32, __builtin_ia32_rndscaleps_mask(R(a), MODE, R(a), -1, 4)) \
    X86_512(V, T, 512, f64, __builtin_ia32_rndscalepd_mask(R(a), MODE, R(a), -1, 4)) \
    X86_256(V, T, 256, f32, __builtin_ia32_roundps256(R(a), MODE)) \
    X86_256(V, T, 256, f64, __builtin_ia32_roundpd256(R(a), MODE)) \
    EACH_LANE(N) a[lane] = (T)LIBM(LIBM_NAME)(a[lane]); \
    return a; \
  }

#define FLOAT_VECTOR(T, N, BITS) \
  VECTOR(T, N, BITS) \
  ROUNDING(round, T##x##N, T, N, rint, 8) \
  ROUNDING(floor, T##x##N, T, N, floor, 9) \
  ROUNDING(ceil, T##x##N, T, N, ceil, 10) \
  ROUNDING(trunc, T##x##N, T, N, trunc, 11) \
  CHOICE(larger, T##x##N, T, >, max) \
  CHOICE(smaller, T##x##N, T, <, min) \
  EXTREMUM(maximum, T##x##N, T, >, FMAX) \
  EXTREMUM(minimum, T##x##N, T, <, FMIN) \
  INLINE T##x##N fma_##T##x##N(T##x##N a, T##x##N b, T##x##N c) { \
    WHOLE_FMA(T##x##N, T) \
    EACH_LANE(N) c[lane] = fma_##T(a[lane], b[lane], c[lane]); \
    return c; \
  } \
  INLINE T##x##N sqrt_##T##x##N(T##x##N a) { \
    X86_512(T##x##N, T, 512, f32, __builtin_ia32_sqrtps512_mask(R(a), R(a), -1, 4)) \
    X86_512(T##x##N, T, 512, f64, __builtin_ia32_sqrtpd512_mask(R(a), R(a), -1, 4)) \
    X86_256(T##x##N, T, 256, f32, __builtin_ia32_sqrtps256(R(a))) \
    X86_256(T##x##N, T, 256, f64, __builtin_ia32_sqrtpd256(R(a))) \
    NEON_ASM(T##x##N, T, FSQRT, a, a) \
    EACH_LANE(N) a[lane] = sqrt_##T(a[lane]); \
    return a; \
  }

#if __clang_major__ >= 14
#define WHOLE_ANY(N) return __builtin_expect(__builtin_reduce_or(v) != 0, 0);
#elif defined __AVX2__
#define WHOLE_ANY(N) \
  typedef VECTOR_OF(float, 8) R; \
  typedef VECTOR_OF(float, 4) half; \
  union { i1x##N whole; R eights[2]; half four; } all = {v}; \
  if (N == 4 && sizeof v == 16) return __builtin_expect(__builtin_ia32_movmskps(all.four) != 0, 0); \
  if ((N == 8 || N == 16) && sizeof v == 4 * N) \
    return __builtin_expect((__builtin_ia32_movmskps256(all.eights[0]) | \
                             __builtin_ia32_movmskps256(all.eights[N == 16])) != 0, 0);
#else
#define WHOLE_ANY(N)
#endif

// In a register, true is a LANE with all bits set. In memory it is the byte 1. A `where` on other
// widths repeats its comparison, which may leave the first unused. The other arguments are b[0],
// b[1] and so on, since GCC only widens bytes in one instruction if each is named.
#define MASK(N, LANE, ...) \
  typedef VECTOR_OF(LANE, N) i1x##N __attribute__((unused)); \
  typedef i1x##N mask_i1x##N; \
  INLINE i1x##N splat_i1x##N(i1 x) { return (i1x##N){0} - (LANE)(x != 0); } \
  INLINE i1x##N load_part_i1x##N(const i1 *p, i64 stride, int count) { \
    i1x##N v = {0}; \
    EACH_LANE(N) if (lane < count) v[lane] = p[lane * stride]; \
    return v != 0; \
  } \
  INLINE void store_part_i1x##N(i1 *p, i1x##N v, i64 stride, int count) { \
    EACH_LANE(N) if (lane < count) p[lane * stride] = v[lane] & 1; \
  } \
  INLINE i1x##N load_i1x##N(const i1 *p) { \
    typedef VECTOR_OF(ui8, N) __attribute__((aligned(1), may_alias)) bytes; \
    const bytes b = *(const bytes *)p; \
    return (sizeof(LANE) < 4 ? __builtin_convertvector(b, i1x##N) : (i1x##N){__VA_ARGS__}) != 0; \
  } \
  INLINE void store_i1x##N(i1 *p, i1x##N v) { \
    VECTOR_OF(ui8, N) bytes = LOW_BYTES(-v, N); \
    __builtin_memcpy(p, &bytes, N); \
  } \
  INLINE i1 any_i1x##N(i1x##N v) { \
    WHOLE_ANY(N) \
    i32 bits = 0; \
    EACH_LANE(N) bits |= v[lane]; \
    return __builtin_expect(bits != 0, 0); \
  } \
  INLINE i1x##N where_i1x##N(i1x##N mask, i1x##N a, i1x##N b) { return (mask & a) | (~mask & b); }
