local formats = require("files").load("qgemv/shared/formats.lua")
local util = require "util"

-- The kinds of data that reference.c.in makes.
local EXTREMES, SCALES, OUTLIERS, NOT_FINITE, EQUAL_ROWS, ZERO_COLUMNS = 1, 2, 3, 4, 5, 6
local FAINT_COLUMNS, HUGE = 7, 9

-- Each is a file in formats/. A format's place is its number in the header, so new ones go last.
local FORMATS = { "q8_0", "q4_0", "q4_k", "q6_k", "q4_1", "q5_0", "q5_1", "q2_k", "q3_k",
    "q5_k", "iq4_nl", "iq4_xs", "mxfp4" }

local list = util.map(FORMATS, formats.get)

---@param key "values"|"bytes"
---@return string expression C for that fact of the call's format
local function fact(key)
    local text = tostring(list[#list][key])
    for index = #list - 1, 1, -1 do
        if list[index][key] ~= list[index + 1][key] then
            text = ("format < %d ? %d : %s"):format(index, list[index][key], text)
        end
    end
    return "(" .. text .. ")"
end

local values, bytes = fact("values"), fact("bytes")

---@param columns integer
---@return string text the sizes of the blocks of that many columns
local function block_sizes(columns)
    return ("%d columns in "):format(columns) .. table.concat(util.map(list, function(format)
        return format.values == columns and ("%d (%s)"):format(format.bytes, format.name) or nil
    end), ", ") .. " bytes"
end

-- Decoding and prompts want different kernels, and a variant serves one format. All formats get the
-- uses that llama.cpp has, and the most common ones get the others too.
local uses = {}
for _, use in ipairs({ "act=f32", "act=q8,batch=256", "act=q8", "act=f32,batch=256",
    "act=q8,batch=32", "act=f32,batch=32" }) do
    for index = 1, (use == "act=q8" or use == "act=q8,batch=256") and #FORMATS or 4 do
        uses[#uses + 1] = ("format=%s,%s"):format(FORMATS[index], use)
    end
end

---@type Op
return {
    summary = "GGUF block-quantised weights times float32 activations",
    fields = {
        { name = "rows", default = 8192, range = { 256, 1 << 17 }, max = (1 << 31) - 1 },
        -- A row that ends inside a block reads as one column, which is then refused.
        { name = "cols", default = 2048, range = { 512, 16384 }, max = 1 << 22, prepare = true,
            from = ("weights[1] %% %s ? 1 : weights[1] / %s * %s"):format(bytes, bytes, values) },
        { name = "batch", default = 1, range = { 1, 512 }, max = 1 << 24 },
        { name = "format", choices = FORMATS, prepare = true },
        { name = "act", choices = { "f32", "q8" }, prepare = true },
    },
    tensors = {
        { name = "weights", role = "prepare", type = "u8",
            dims = { "rows", ("cols / %s * %s"):format(values, bytes) } },
        { name = "x", role = "in", type = "f32", dims = { "batch", "cols" } },
        { name = "y", role = "out", type = "f32", dims = { "batch", "rows" } },
    },
    requires = {
        { holds = ("cols > 0 && cols %% %s == 0"):format(values),
            message = ("a row must be one or more whole blocks: %s; %s"):format(block_sizes(32),
                block_sizes(256)) },
    },
    flops = function(shape)
        return 2 * shape.rows * shape.cols * shape.batch
    end,
    bytes = function(shape)
        local format = formats.get(shape.format)
        return shape.rows * shape.cols / format.values * format.bytes
            + 4 * shape.batch * (shape.rows + shape.cols)
    end,
    shapes = uses,
    defaults = { simd = { "tiles", "panels" }, opencl = { "tensor", "integer" } },
    -- The other layers of a model pass through the cache before these weights are used again.
    cache = "cold",
    residence = "device",
    gguf = function(type, rows, cols, tokens)
        local use = tokens and (",act=q8,batch=%d"):format(tokens) or ""
        return util.find(FORMATS, type)
            and ("rows=%d,cols=%d,format=%s%s"):format(rows, cols, type, use) or nil
    end,
    probe = { rows = 150, cols = 512, batch = 3 },
    edges = function(shape)
        local block = formats.get(shape.format).values
        return {
            { rows = 1, cols = block, batch = 1 },
            { rows = 17, cols = 3 * block, batch = 2 },
            { rows = 64, cols = 5 * block, batch = 7, pattern = EXTREMES },
            { rows = 1091, cols = 256, batch = 1 },
            { rows = 67, cols = block, batch = 139 },
            { rows = 9, cols = 4096 + block, batch = 5, pattern = SCALES },
            { rows = 97, batch = 4, pattern = SCALES },
            { rows = 97, batch = 4, pattern = OUTLIERS },
            { rows = 33, cols = 3 * block, batch = 3, pattern = ZERO_COLUMNS },
            { rows = 71, cols = 2 * block, batch = 6, pattern = FAINT_COLUMNS },
            { rows = 65, cols = block, batch = 3, pattern = HUGE },
            { rows = 80, cols = 256, batch = 70, pattern = EQUAL_ROWS },
            { rows = 70, batch = 6, pattern = NOT_FINITE },
        }
    end,
}
