-- OpenCL's images and samplers, in the numbers of CL/cl.h.
local util = require "util"

local images = {}

local TYPES = { 0x10F4, 0x10F1, 0x10F2 }
local ORDERS = { 0x10B0, 0x10B2, nil, 0x10B5 }
local CHANNELS = { ["snorm i8"] = 0x10D0, ["snorm i16"] = 0x10D1, ["unorm u8"] = 0x10D2,
    ["unorm u16"] = 0x10D3, i8 = 0x10D7, i16 = 0x10D8, i32 = 0x10D9, u8 = 0x10DA, u16 = 0x10DB,
    u32 = 0x10DC, f16 = 0x10DD, f32 = 0x10DE }

local SETTINGS = {
    addressing = { none = 0x1130, clamp_to_edge = 0x1131, clamp = 0x1132, ["repeat"] = 0x1133,
        mirrored_repeat = 0x1134 },
    filter = { nearest = 0x1140, linear = 0x1141 },
    is_normalized = { normalized = 1, normalized_coords_true = 1, normalized_coords_false = 0 },
}

---Half of the sides that OpenCL 1.2 promises, by the number of axes.
images.SAFE_SIDES = { 4096, 4096, 1024 }

---@class Image
---@field rank integer
---@field type integer
---@field order integer
---@field channel integer

---@class Sampler
---@field addressing integer
---@field filter integer
---@field is_normalized integer

---@param text string the whole argument
---@param rank integer
---@param scale string? "unorm" or "snorm"
---@param element string
---@param lanes integer?
---@return Image
function images.describe(text, rank, scale, element, lanes)
    local order, channel = ORDERS[lanes or 1], CHANNELS[(scale and scale .. " " or "") .. element]
    if not order then
        util.fail("argument '%s': a pixel has 1, 2 or 4 channels", text)
    elseif not channel then
        util.fail("argument '%s': a channel is a half, a float or an integer of up to 32 bits; "
            .. "unorm needs uchar or ushort, and snorm char or short", text)
    end
    return { rank = rank, type = TYPES[rank], order = order, channel = channel }
end

---Reads "clamp_to_edge linear", or the same in OpenCL's words: "CLK_ADDRESS_CLAMP | ...".
---@param text string the whole argument
---@param words string
---@return Sampler
function images.sampler(text, words)
    local given = {}
    for word in words:lower():gmatch("[^%s|]+") do
        local name, is_known = word:gsub("^clk?_", ""):gsub("^address_", ""):gsub("^filter_", ""),
            false
        for key, values in pairs(SETTINGS) do
            if values[name] and not given[key] then
                given[key], is_known = values[name], true
            end
        end
        if not is_known then
            util.fail("argument '%s': a sampler has at most one of %s; nearest or linear; and "
                .. "perhaps normalized", text, table.concat(util.keys(SETTINGS.addressing), ", "))
        end
    end
    local sampler = util.merge({ addressing = SETTINGS.addressing.clamp_to_edge,
        filter = SETTINGS.filter.nearest, is_normalized = 0 }, given)
    if sampler.addressing >= SETTINGS.addressing["repeat"] and sampler.is_normalized == 0 then
        util.fail("argument '%s': a sampler that repeats must be normalized", text)
    end
    return sampler
end

return images
