// z plus the products of the parts of two words, lane by lane. Each is exact, and wraps like i32.

#define WORDS(T, N) T __attribute__((vector_size(4 * (N))))
#define DOT(NAME, N, ...) \
  INLINE WORDS(i32, N) NAME##_i32x##N(WORDS(i32, N) x, WORDS(i32, N) y, WORDS(i32, N) z) { \
    __VA_ARGS__; \
    return z; \
  }
#define PART(T, N, word, BITS, n) \
  (WORDS(ui32, N))((WORDS(T, N))((WORDS(ui32, N))word << (32 - BITS * (n + 1))) >> (32 - BITS))
#define BY_PARTS(NAME, N, T, BITS) \
  DOT(NAME, N, for (int n = 0; n < 32 / BITS; n++) \
    z = (WORDS(i32, N))((WORDS(ui32, N))z + PART(T, N, x, BITS, n) * PART(i32, N, y, BITS, n)))
#define BY_INSTRUCTION(NAME, N, TEXT, REGISTER) \
  DOT(NAME, N, __asm__(TEXT : "+" REGISTER(z) : REGISTER(x), REGISTER(y)))
#define BY_MULTIPLY_ADD(N, REGISTER) \
  DOT(dot_i16, N, WORDS(i32, N) pairs; \
      __asm__("vpmaddwd %2, %1, %0" : "=" REGISTER(pairs) : REGISTER(x), REGISTER(y)); \
      z = (WORDS(i32, N))((WORDS(ui32, N))z + (WORDS(ui32, N))pairs))

#if defined __AVX512VNNI__ && defined __AVX512VL__
#define VNNI(NAME, N, TEXT) BY_INSTRUCTION(NAME, N, TEXT " %2, %1, %0", "v")
#elif defined __AVXVNNI__
#define VNNI(NAME, N, TEXT) BY_INSTRUCTION(NAME, N, "%{vex%} " TEXT " %2, %1, %0", "x")
#endif

#ifdef VNNI
VNNI(dot_i16, 4, "vpdpwssd") VNNI(dot_ui8, 4, "vpdpbusd")
VNNI(dot_i16, 8, "vpdpwssd") VNNI(dot_ui8, 8, "vpdpbusd")
#else
BY_PARTS(dot_ui8, 4, ui32, 8) BY_PARTS(dot_ui8, 8, ui32, 8)
#ifdef __AVX2__
BY_MULTIPLY_ADD(4, "x") BY_MULTIPLY_ADD(8, "x")
#else
BY_PARTS(dot_i16, 4, i32, 16) BY_PARTS(dot_i16, 8, i32, 16)
#endif
#endif

#if defined __AVX512VNNI__ && defined __AVX512VL__
VNNI(dot_i16, 16, "vpdpwssd") VNNI(dot_ui8, 16, "vpdpbusd")
#elif defined __AVX512BW__
BY_MULTIPLY_ADD(16, "v") BY_PARTS(dot_ui8, 16, ui32, 8)
#else
BY_PARTS(dot_i16, 16, i32, 16) BY_PARTS(dot_ui8, 16, ui32, 8)
#endif

#ifdef __ARM_FEATURE_DOTPROD
BY_INSTRUCTION(dot_i8, 4, "sdot %0.4s, %1.16b, %2.16b", "w")
#else
BY_PARTS(dot_i8, 4, i32, 8)
#endif
BY_PARTS(dot_i8, 8, i32, 8) BY_PARTS(dot_i8, 16, i32, 8)
