-- Which template leads where. The bounds for a discrete GPU come from drawn shapes on Hopper.
local real = require("files").load("linalg/real.lua")

local sizes = {}

---Whether c is too small for tiles to fill the device, or too narrow to fill tiles.
---@param shape table<string, any>
---@param device Device
---@return boolean
function sizes.wants_direct(shape, device)
    local m, n, k = shape.m, shape.n, shape.k
    if not real.is_discrete(device) then
        return m <= 8 or n <= 16 or k <= 8 or 1.0 * m * n * k <= 1 << 21
    end
    local short, long = math.min(m, n), math.max(m, n)
    local is_narrow = short <= 4 or short <= 8 and math.min(long, k) <= 1024
    local is_small = k <= 1024 and (long <= 64 or short <= 32 and long <= 1024)
    return k > 32 and (is_narrow or is_small or m <= 32 and n <= 256)
end

---Whether tensor cores would not repay their staging, or their tile would be half empty.
---@param shape table<string, any>
---@param device Device
---@return boolean
function sizes.wants_tiles(shape, device)
    local m, n, k = shape.m, shape.n, shape.k
    local short, is_small = math.min(m, n), math.max(m, n) <= 1024
    local most_steps = shape.type == "f64" and 32 or (m <= 32 or is_small and short <= 256) and 1024
        or (m <= 256 or is_small) and 512 or short <= 1024 and 128 or 64
    return not sizes.wants_direct(shape, device) and (m <= 16 or k <= most_steps)
end

return sizes
