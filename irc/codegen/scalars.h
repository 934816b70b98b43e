// Scalars under their names in the IR. The halves are only ever moved, as bits.

typedef uint8_t MAY_ALIAS i1;
typedef uint8_t MAY_ALIAS ui8;
typedef uint16_t MAY_ALIAS ui16;
typedef uint32_t MAY_ALIAS ui32;
typedef uint64_t MAY_ALIAS ui64;
typedef int8_t MAY_ALIAS i8;
typedef int16_t MAY_ALIAS i16;
typedef int32_t MAY_ALIAS i32;
typedef int64_t MAY_ALIAS i64;
typedef float MAY_ALIAS f32;
typedef double MAY_ALIAS f64;
typedef ui16 f16, bf16;

#define REINTERPRET(FROM, TO, x) (((union { FROM from; TO to; }){x}).to)

INLINE i64 min_index(i64 a, i64 b) { return a < b ? a : b; }
INLINE i64 max_index(i64 a, i64 b) { return a > b ? a : b; }
INLINE i64 floor_div(i64 a, i64 b) {  // Dividing by 0, or the lowest integer by -1, would trap.
  return b == 0 || b == -1 ? (i64)((ui64)a * (ui64)b) : a / b - (a % b && (a < 0) != (b < 0));
}
INLINE i64 floor_mod(i64 a, i64 b) { return b ? (i64)(a - (ui64)floor_div(a, b) * b) : 0; }

// Only the first failure counts, whichever thread it is on.
INLINE int fails(irc_call *call, int check, i64 value, i64 low, i64 high) {
  if (low <= value && value < high) return 0;
  if (SET_IF_ZERO(call->failed_check, check))
    call->failed_value = value, call->failed_low = low, call->failed_high = high;
  return 1;
}

// Without the instruction, libm is too slow for sums of products, which do not need it.
#if defined EXACT_FMA || defined __FP_FAST_FMAF || defined __FMA__ || defined __ARM_FEATURE_FMA
#define fma_f32 LIBM(fmaf)
#else
#define fma_f32(a, b, c) ((a) * (b) + (c))
#endif
#if defined EXACT_FMA || defined __FP_FAST_FMA || defined __FMA__ || defined __aarch64__
#define fma_f64 LIBM(fma)
#else
#define fma_f64(a, b, c) ((a) * (b) + (c))
#endif
#define sqrt_f32 LIBM(sqrtf)
#define sqrt_f64 LIBM(sqrt)
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
