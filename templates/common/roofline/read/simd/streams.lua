---@type Template
return {
    params = { streams = { 1, 2, 4, 8 }, prefetch = { 0, 2048 } },
    constraints = { "shape.bytes > 1 << 20 or streams == 2" },
}
