/* Plain C with two parameters. A tile's sums are independent, so its loops become vectors. */
#include <stdint.h>

#define TILE_ROWS 1
#define TILE_COLS 64

static inline __attribute__((always_inline)) void
filter_tile(int height, int width, int64_t cols, int size, const uint8_t *restrict image,
            const float *restrict weights, uint8_t *restrict filtered) {
    float sums[TILE_ROWS][TILE_COLS];
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            sums[y][x] = 0.5f;
    for (int i = 0; i < size; i++)
        for (int j = 0; j < size; j++)
            for (int y = 0; y < height; y++)
                for (int x = 0; x < width; x++)
                    sums[y][x] +=
                        weights[i * size + j] * image[(y + i) * (cols + size - 1) + j + x];
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            const float low = sums[y][x] > 0 ? sums[y][x] : 0;
            filtered[y * cols + x] = (uint8_t)(low < 255 ? low : 255);
        }
    }
}

void convolve(int rows, int cols, int size, const uint8_t *image, const float *weights,
              uint8_t *filtered) {
    for (int64_t y = 0; y < rows; y += TILE_ROWS) {
        for (int64_t x = 0; x < cols; x += TILE_COLS) {
            const int height = (int)(rows - y < TILE_ROWS ? rows - y : TILE_ROWS);
            const int width = (int)(cols - x < TILE_COLS ? cols - x : TILE_COLS);
            const uint8_t *from = image + y * ((int64_t)cols + size - 1) + x;
            uint8_t *to = filtered + y * cols + x;
            if (height == TILE_ROWS && width == TILE_COLS)
                filter_tile(TILE_ROWS, TILE_COLS, cols, size, from, weights, to);
            else
                filter_tile(height, width, cols, size, from, weights, to);
        }
    }
}
