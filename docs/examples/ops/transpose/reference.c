#include <stddef.h>

void reference(int rows, int cols, const float *a, float *b) {
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < cols; j++)
            b[(size_t)j * rows + i] = a[(size_t)i * cols + j];
}
