/* What every variant must agree with. It takes the fields, scalars and tensors of op.lua. */
#include <stdint.h>

void reference(int64_t n, double alpha, const float *x, float *y) {
    for (int64_t i = 0; i < n; i++)
        y[i] = (float)(alpha * x[i] * x[i] + x[i]);
}
