/* Calls any function many times, where a call from Python would take longer than the work.
 *
 * On x86-64 and arm64 Linux, integers and reals travel in separate registers, and a function
 * ignores those that it has no use for. So one signature stands for all with two reals or fewer. */
#include <stdint.h>

typedef int64_t Word;
typedef int Function(double, double, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                     Word, Word);

void repeat(int64_t calls, Function *function, const double *reals, const Word *w) {
    while (calls--)
        function(reals[0], reals[1], w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9],
                 w[10], w[11]);
}
