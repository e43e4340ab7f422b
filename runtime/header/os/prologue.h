/* What the implementation asks of the compiler. */

#if !defined(__GNUC__) || !defined(__linux__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ ||      \
    __SIZEOF_POINTER__ != 8
#error "The implementation needs gcc or clang, and 64-bit little-endian Linux."
#endif

/* The kernels rely on NaN, on infinities, and on the order of their sums. */
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) ||             \
    defined(__RECIPROCAL_MATH__)
#error "Compile the file that defines TUNED_IMPLEMENTATION without -ffast-math (-fno-fast-math)."
#endif

/* clang has no macro for its other unsafe options, so they are switched off. */
#if defined(__clang__) && defined(__x86_64__)
#pragma float_control(precise, on, push)
#elif defined(__clang__)
#pragma clang fp reassociate(off)
#endif

/* A launch leaves out the members that it has no use for. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* g++ 12 warns of its own intrinsics. */
#if defined(__cplusplus) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#define TUNED_PRIVATE static __attribute__((unused))
