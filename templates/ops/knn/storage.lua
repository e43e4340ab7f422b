-- What the types of row cost in memory.
local storage = {}

---@type table<string, integer> bytes for each dimension
storage.widths = { f32 = 4, f16 = 2, i8 = 1 }

---A screen reads a byte for each dimension, whatever the rows hold.
---@param shape Values
---@return number
function storage.screened_share(shape)
    return 1 / storage.widths[shape.storage]
end

return storage
