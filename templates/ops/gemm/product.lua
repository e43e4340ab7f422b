-- What gemm and gemm_prepared have in common as ops.
local real = require("files").load("linalg/real.lua")
local util = require "util"

-- The kinds of data that reference.c.in makes.
local SCALED, NO_PRODUCT, WIDE, WIDEST, NOT_FINITE, POSITIVE = 1, 2, 3, 4, 5, 6

---@param own table<string, any>
---@return Op
local function complete(own)
    return util.merge({
        scalars = { { name = "alpha", default = 1 }, { name = "beta", default = 0 } },
        flops = function(shape)
            return 2 * shape.m * shape.n * shape.k
        end,
        bytes = function(shape)
            return real.bytes[shape.type] * ((shape.m + shape.n) * shape.k + shape.m * shape.n)
        end,
        defaults = { opencl = { "split", "tensor", "tiles" } },
        residence = "device",
        probe = { m = 45, n = 83, k = 37 },
        edges = {
            { m = 0 },
            { k = 0 },
            { k = 0, m = 3, pattern = SCALED },
            { m = 1, n = 1, k = 1 },
            { m = 1, n = 530, k = 301, pattern = SCALED },
            { m = 67, n = 1, k = 51, pattern = SCALED },
            { m = 23, n = 1, k = 45 },
            { m = 70, n = 3, k = 64 },
            { m = 8, n = 16, k = 8, pattern = SCALED },
            { m = 19, n = 7, k = 9, pattern = SCALED },
            { m = 17, n = 23, k = 10 },
            { m = 11, n = 37, k = 270 },
            { m = 3, n = 203, k = 777, pattern = SCALED },
            { m = 15, n = 40, k = 4100, pattern = POSITIVE },
            { m = 2, n = 3, k = 13000, pattern = SCALED },
            { m = 48, n = 64, k = 32, pattern = WIDE },
            { m = 2, n = 2200, k = 3 },
            { m = 29, n = 24, pattern = NO_PRODUCT },
            { pattern = WIDEST },
            { pattern = NOT_FINITE },
            { m = 131, n = 290, k = 530, pattern = SCALED },
            { m = 139, n = 67, k = 700, pattern = SCALED },
            { m = 133, n = 41, k = 11, pattern = SCALED },
            { m = 4201, n = 9, k = 5 },
            { m = 2307, n = 2, k = 3, pattern = SCALED },
            { m = 27, n = 18, k = 333 },
            { m = 75, n = 5, k = 140, pattern = SCALED },
            { m = 37, n = 33, k = 70, pattern = SCALED },
            { m = 15, n = 2100, k = 40, pattern = SCALED },
        },
    }, own)
end

return { complete = complete }
