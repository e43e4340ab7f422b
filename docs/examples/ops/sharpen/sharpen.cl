// Moves each pixel away from the mean of its four neighbours. The sampler repeats the border.
kernel void sharpen(read_only image2d_t picture, write_only image2d_t result, sampler_t border,
                    int2 size, float amount) {
    const int x = get_global_id(0), top = get_global_id(1) * ROWS;
    float4 above = read_imagef(picture, border, (int2)(x, top - 1));
    float4 here = read_imagef(picture, border, (int2)(x, top));
    for (int y = top; y < top + ROWS; y++) {
        const float4 below = read_imagef(picture, border, (int2)(x, y + 1));
        const float4 around = above + below + read_imagef(picture, border, (int2)(x - 1, y)) +
                              read_imagef(picture, border, (int2)(x + 1, y));
        if (x < size.x && y < size.y)
            write_imagef(result, (int2)(x, y), here + amount * (here - around / 4));
        above = here;
        here = below;
    }
}
