/* What the implementation asks of the compiler. */

#if !defined(__GNUC__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_POINTER__ != 8 ||  \
    !(defined(__linux__) || defined(__APPLE__) || (defined(__MINGW64__) && defined(__x86_64__)))
#error "The implementation needs gcc or clang, and 64-bit Linux, macOS, or MinGW on x86-64."
#endif

/* On Windows gcc aligns the stack to 16 bytes, yet moves wider vectors to it as if they were
 * aligned (its bug 54412). The unaligned moves are as fast, so the assembler is told to use them.
 */
#if defined(__MINGW64__) && !defined(__clang__)
#define TUNED_UNALIGN(from, to) ".macro " from " operands:vararg\n" to " \\operands\n.endm\n"
__asm__(".ifndef tuned_moves_unaligned\n.set tuned_moves_unaligned, 1\n" TUNED_UNALIGN("vmovaps",
                                                                                       "vmovups")
            TUNED_UNALIGN("vmovapd", "vmovupd") TUNED_UNALIGN("vmovdqa", "vmovdqu")
                TUNED_UNALIGN("vmovdqa32", "vmovdqu32")
                    TUNED_UNALIGN("vmovdqa64", "vmovdqu64") ".endif");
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
