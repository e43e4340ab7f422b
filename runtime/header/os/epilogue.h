/* Gives the includer its compiler settings back. */

#pragma GCC diagnostic pop
#if defined(__clang__) && defined(__x86_64__)
#pragma float_control(pop)
#endif
