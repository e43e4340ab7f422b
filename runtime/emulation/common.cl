/* Precedes the emulated extensions, each of which is the file of its name. */
#pragma clang diagnostic ignored "-Wignored-pragmas"
#define EMULATED static inline __attribute__((overloadable))
#define EMULATED_DOT(T, a, b) ((T)a.x * b.x + (T)a.y * b.y + (T)a.z * b.z + (T)a.w * b.w)
