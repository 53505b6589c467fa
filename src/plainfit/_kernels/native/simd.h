/* The primitives that Cython cannot spell. The compiler's flags decide the vector width. */
#ifndef PLAINFIT_SIMD_H
#define PLAINFIT_SIMD_H

#include <stdint.h>
#include <string.h>

#define PRIMITIVE static inline __attribute__((always_inline))

/* Tiles keep their sums in registers only once inlining has made their sizes constants. */
#if defined(CYTHON_INLINE) && defined(__OPTIMIZE__)
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#endif

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

/* The widest tile whose sums and operands fit the vector registers: 32 of them, or 16. */
#if defined(__AVX512F__) || defined(__aarch64__)
#define TILE_VECTORS 4
#else
#define TILE_VECTORS 2
#endif

#define VECTOR(type, bytes) type __attribute__((vector_size(bytes), aligned(1), may_alias))
typedef VECTOR(float, VECTOR_BYTES) vfloat;
typedef VECTOR(double, VECTOR_BYTES) vdouble;
typedef VECTOR(int32_t, VECTOR_BYTES) vint;

/* Subtracting zero spreads a number over the lanes, and compiles to the broadcast alone. */
PRIMITIVE vfloat splat_float(float x) { return x - (vfloat){0}; }
PRIMITIVE vdouble splat_double(double x) { return x - (vdouble){0}; }
PRIMITIVE vint splat_int(int32_t x) { return x - (vint){0}; }

#define prefetch(address) __builtin_prefetch(address)

/* Each 32-bit lane holds PACKED_BYTES 8-bit values. dot_packed adds to `sum` the products of those
 * in `a` with those in `b`, where `b` is stored less PACKED_BIAS because VNNI reads it as signed. */
#if defined(__AVX512VNNI__)
#define PACKED_BYTES 4
#define PACKED_BIAS 128
PRIMITIVE vint dot_packed(vint sum, vint a, vint b) {
    /* The intrinsic makes GCC 12 copy every sum to another register and back. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
#else
#define PACKED_BYTES 2
#define PACKED_BIAS 0
PRIMITIVE vint dot_packed(vint sum, vint a, vint b) {
#if defined(__AVX2__)
    return sum + (vint)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
    return sum + (vint)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    return sum + (a & 0xffff) * (b & 0xffff) + (a >> 16) * (b >> 16);
#endif
}
#endif

#if defined(__x86_64__)
#define HAS(feature) __builtin_cpu_supports(feature)
#else
#define HAS(feature) 0
#endif
PRIMITIVE int cpu_has_avx2(void) { return HAS("avx2") && HAS("fma"); }
PRIMITIVE int cpu_has_avx512(void) {
    return cpu_has_avx2() && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") &&
           HAS("avx512vl") && HAS("avx512vnni");
}

#endif
