#include <stdint.h>

void reference(uint64_t n, const float *x, const float *y, float *result) {
    double sum = 0;
    for (uint64_t i = 0; i < n; i++)
        sum += (double)x[i] * y[i];
    *result = (float)sum;
}
