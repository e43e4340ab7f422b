#include <math.h>
#include <stdint.h>

void reference(int64_t rows, int64_t cols, const float *x, float *y) {
    for (int64_t row = 0; row < rows; row++, x += cols, y += cols) {
        float top = -INFINITY;
        double sum = 0;
        for (int64_t i = 0; i < cols; i++)
            top = x[i] > top ? x[i] : top;
        for (int64_t i = 0; i < cols; i++)
            sum += y[i] = expf(x[i] - top);
        const float scale = (float)(1 / sum);
        for (int64_t i = 0; i < cols; i++)
            y[i] *= scale;
    }
}
