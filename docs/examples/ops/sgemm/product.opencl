// C = alpha A B' + beta C, for matrices in column-major order. No bound is checked: m, n and k must
// be multiples of the tiles, and the offsets and leading dimensions of the vectors' widths.
R"(
__kernel __attribute__((reqd_work_group_size(ITEMS_M, ITEMS_N, 1)))
void sgemm(const int m, const int n, const int k, const float alpha,
           const __global float *restrict a, const int a_offset, const int lda,
           const __global float *restrict b, const int b_offset, const int ldb,
           const float beta, __global float *c, const int c_offset, const int ldc) {
    const int first_m = get_group_id(0) * TILE_M, first_n = get_group_id(1) * TILE_N;
    const int a_stride = lda / WIDTH_M, b_stride = ldb / WIDTH_N;
    const __global vector_m *a_rows = (const __global vector_m *)(a + a_offset + first_m);
    const __global vector_n *b_rows = (const __global vector_n *)(b + b_offset + first_n);
#if STAGE_A
    __local vector_m a_tile[TILE_K * ROW_M];
#endif
#if STAGE_B
    __local vector_n b_tile[TILE_K * ROW_N];
#endif

    vector_m sums[OWN_N * WIDTH_N][OWN_M];
#pragma unroll
    for (int j = 0; j < OWN_N * WIDTH_N; j++) {
#pragma unroll
        for (int i = 0; i < OWN_M; i++)
            sums[j][i] = 0.0f;
    }

    for (int done = 0; done < k; done += TILE_K) {
#if STAGE_A
        STAGE(a_tile, a_rows, a_stride, ROW_M, LOADERS_A, STRIDED_M);
#endif
#if STAGE_B
        STAGE(b_tile, b_rows, b_stride, ROW_N, LOADERS_B, STRIDED_N);
#endif
#if STAGE_A || STAGE_B
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
#pragma unroll 1
        for (int step = 0; step < TILE_K; step += UNROLL) {
#pragma unroll
            for (int u = 0; u < UNROLL; u++) {
                const int l = step + u;
                vector_m column[OWN_M];
#pragma unroll
                for (int i = 0; i < OWN_M; i++) {
#if STAGE_A
                    column[i] = a_tile[l * ROW_M + PLACE_M(i)];
#else
                    column[i] = a_rows[l * a_stride + PLACE_M(i)];
#endif
                }
#pragma unroll
                for (int j = 0; j < OWN_N; j++) {
                    lanes_n factors;
#if STAGE_B
                    factors.all = b_tile[l * ROW_N + PLACE_N(j)];
#else
                    factors.all = b_rows[l * b_stride + PLACE_N(j)];
#endif
#pragma unroll
                    for (int lane = 0; lane < WIDTH_N; lane++) {
#pragma unroll
                        for (int i = 0; i < OWN_M; i++)
                            sums[j * WIDTH_N + lane][i] += column[i] * factors.lane[lane];
                    }
                }
            }
        }
#if STAGE_A || STAGE_B
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        a_rows += TILE_K * a_stride;
        b_rows += TILE_K * b_stride;
    }

#pragma unroll
    for (int j = 0; j < OWN_N * WIDTH_N; j++) {
        const int column = first_n + PLACE_N(j / WIDTH_N) * WIDTH_N + j % WIDTH_N;
        __global vector_m *results = (__global vector_m *)(c + c_offset + column * ldc + first_m);
#pragma unroll
        for (int i = 0; i < OWN_M; i++)
            results[PLACE_M(i)] = alpha * sums[j][i] + beta * results[PLACE_M(i)];
    }
}
)"
