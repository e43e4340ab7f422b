/* The mean of the square of pixels around each pixel, in the style of a kernel for Kernel Tuner.
 * The input has a border of `radius` pixels. */
#ifndef kernel_tuner
#define block_size_x 16
#define block_size_y 4
#define tile_size_y 1
#define radius 2
#define use_local 0
#endif

#define SIDE (2 * radius + 1)
#define PATCH_WIDTH (block_size_x + 2 * radius)
#define PATCH_HEIGHT (block_size_y * tile_size_y + 2 * radius)

__kernel void blur(__global float *blurred, __global const float *image, int width, int height,
                   float gain) {
    const int left = get_group_id(0) * block_size_x;
    const int top = get_group_id(1) * block_size_y * tile_size_y;
    const int stride = width + 2 * radius, x = get_local_id(0);

#if use_local
    __local float patch[PATCH_HEIGHT][PATCH_WIDTH];
    for (int row = get_local_id(1); row < PATCH_HEIGHT; row += block_size_y)
        for (int col = x; col < PATCH_WIDTH; col += block_size_x)
            if (top + row < height + 2 * radius && left + col < stride)
                patch[row][col] = image[(top + row) * stride + left + col];
    barrier(CLK_LOCAL_MEM_FENCE);
#define PIXEL(row, col) patch[row][col]
#else
#define PIXEL(row, col) image[(top + (row)) * stride + left + (col)]
#endif

    for (int tile = 0; tile < tile_size_y; tile++) {
        const int y = tile * block_size_y + get_local_id(1);
        if (left + x < width && top + y < height) {
            float sum = 0;
            for (int row = 0; row < SIDE; row++)
                for (int col = 0; col < SIDE; col++)
                    sum += PIXEL(y + row, x + col);
            blurred[(top + y) * width + left + x] = gain * sum / (SIDE * SIDE);
        }
    }
}
