#include <stdint.h>

void reference(int rows, int cols, int size, const uint8_t *image, const float *weights,
               uint8_t *filtered) {
    const int64_t stride = (int64_t)cols + size - 1;
    for (int64_t y = 0; y < rows; y++) {
        for (int64_t x = 0; x < cols; x++) {
            float sum = 0.5f;
            for (int i = 0; i < size; i++)
                for (int j = 0; j < size; j++)
                    sum += weights[i * size + j] * image[(y + i) * stride + x + j];
            filtered[y * cols + x] = sum < 0 ? 0 : sum > 255 ? 255 : (uint8_t)sum;
        }
    }
}
