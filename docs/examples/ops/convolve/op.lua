return require("kernel").op {
    summary = "Filters an 8-bit image with a square of weights, where they overlap whole",
    file = "convolve.c",
    name = "convolve",
    arguments = { "int rows = 1080", "int cols = 1920", "int size = 5",
        "in uint8_t image[rows + size - 1][cols + size - 1]", "in float weights[size][size]",
        "out uint8_t filtered[rows][cols]" },
    params = { TILE_ROWS = { 1, 2, 3, 4 }, TILE_COLS = { 16, 32, 64, 128, 256 } },
    default = { TILE_ROWS = 1, TILE_COLS = 64 },
    flops = function(shape)
        return 2 * shape.rows * shape.cols * shape.size ^ 2
    end,
    reference = "reference.c",
    ranges = { weights = { -0.06, 0.14 } },
    -- A fused multiply-add can tip a sum over the half that it is rounded at.
    tolerance = { absolute = 1 },
}
