/* An ordinary kernel, which knows nothing of tune. */
#ifndef TILE
#define TILE 16
#endif
#define ROWS 4
#define PADDING 1

__kernel void transpose(const int rows, const int cols, __global const float *a,
                        __global float *b) {
    __local float tile[TILE][TILE + PADDING];
    const int x = get_local_id(0), left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    for (int y = get_local_id(1); y < TILE; y += ROWS)
        if (top + y < rows && left + x < cols)
            tile[y][x] = a[(size_t)(top + y) * cols + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int y = get_local_id(1); y < TILE; y += ROWS)
        if (left + y < cols && top + x < rows)
            b[(size_t)(left + y) * rows + top + x] = tile[x][y];
}
