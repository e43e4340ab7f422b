void reference(int m, int n, int k, float alpha, const float *a, int a_offset, int lda,
               const float *b, int b_offset, int ldb, float beta, float *c, int c_offset, int ldc) {
    enum { STRIP = 16 }; /* rows at a time; every m is a multiple of it */
    for (int first = 0; first < m; first += STRIP) {
        for (int j = 0; j < n; j++) {
            double sums[STRIP] = {0};
            for (int l = 0; l < k; l++)
                for (int i = 0; i < STRIP; i++)
                    sums[i] +=
                        (double)a[a_offset + l * lda + first + i] * b[b_offset + l * ldb + j];
            float *column = c + c_offset + j * ldc + first;
            for (int i = 0; i < STRIP; i++)
                column[i] = (float)(alpha * sums[i] + beta * column[i]);
        }
    }
}
