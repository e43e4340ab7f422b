-- Which template leads where. The bounds for a discrete GPU come from drawn shapes on an H100.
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
    local is_small = math.max(m, n) <= 1024 and (m <= 256 or n <= 32)
    return k > 32 and (math.min(m, n) <= 8 or is_small and k <= 1024 or m <= 32 and n <= 256)
end

---Whether tensor cores would not repay their staging, or their tile would be half empty.
---@param shape table<string, any>
---@param device Device
---@return boolean
function sizes.wants_tiles(shape, device)
    local splits = shape.type == "f32"
    return not sizes.wants_direct(shape, device)
        and (shape.k <= (splits and 128 or 32) or shape.m <= (splits and 32 or 16))
end

return sizes
