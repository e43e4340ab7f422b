-- The types that a tensor's elements can have, by their names in op.lua.

---@class Element
---@field c string its type in C; a half is its bits
---@field width integer in bytes
---@field real? boolean

---@type table<string, Element>
return {
    f16 = { c = "uint16_t", width = 2, real = true },
    f32 = { c = "float", width = 4, real = true },
    f64 = { c = "double", width = 8, real = true },
    i8 = { c = "int8_t", width = 1 },
    i16 = { c = "int16_t", width = 2 },
    i32 = { c = "int32_t", width = 4 },
    i64 = { c = "int64_t", width = 8 },
    u8 = { c = "uint8_t", width = 1 },
    u16 = { c = "uint16_t", width = 2 },
    u32 = { c = "uint32_t", width = 4 },
    u64 = { c = "uint64_t", width = 8 },
}
