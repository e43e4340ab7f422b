return require("kernel").op {
    file = "transpose.cl",
    name = "transpose",
    arguments = { "int rows = 1024", "int cols = 1024", "in float a[rows][cols]",
        "out float b[cols][rows]" },
    work_items = { "cols", "(rows + TILE - 1) / TILE * ROWS" },
    group_size = { "TILE", "ROWS" },
    params = { TILE = { 8, 16, 32, 64 }, ROWS = { 1, 2, 4, 8, 16 }, PADDING = { 0, 1 } },
    constraints = { "ROWS <= TILE", "4 * TILE * (TILE + PADDING) <= device.local_memory" },
    default = { TILE = 16, ROWS = 4, PADDING = 1 },
    reference = "reference.c",
}
