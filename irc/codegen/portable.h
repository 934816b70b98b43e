// What the code needs, in ISO C99.

#include <math.h>

#define INLINE static inline
#define BLOCK static
#define INTERLEAVED
#define MAY_ALIAS
#define ALIGNED
#define LIBM(name) name
#define PREFETCH(address, for_writing) (void)(address)
#define SET_IF_ZERO(place, value) (!(place) && ((place) = (value)))

#include "scalars.h"

// Where there is an fma, GCC fuses across statements, and then x * s - max(x * s) is not zero.
#if defined __FP_FAST_FMAF || defined __FP_FAST_FMA
#define UNFUSED volatile
#else
#define UNFUSED
#endif
INLINE f32 multiply_f32(f32 a, f32 b) {
  UNFUSED f32 product = a * b;
  return product;
}
INLINE f64 multiply_f64(f64 a, f64 b) {
  UNFUSED f64 product = a * b;
  return product;
}

// Buffers of different types take turns in the workspace. No compiler moves a load or a store of
// the old one across a call that it cannot see into.
static void *irc_address(char *memory, i64 offset) { return memory + offset; }
static void *(*const volatile irc_claim)(char *, i64) = irc_address;
#define BUFFER_AT(memory, offset) irc_claim(memory, offset)

// Naming these somewhere keeps compilers from reporting them as unused.
#define NAME_HELPERS \
  (void)max_index, (void)floor_mod, (void)fails, (void)multiply_f32, (void)multiply_f64, \
      (void)irc_claim
