-- The parameters of the register tiles and the blocks, for gemm and gemm_prepared.
local real = require("files").load("linalg/real.lua")
local util = require "util"

---@param own table<string, any> more `params`, their `default`, and the rest of a template
---@return Template
local function template(own)
    return real.template(util.merge(own, {
        uses = { "fma_lane" },
        params = function(setting)
            return util.merge({
                tile_rows = { 4, 5, 6, 8 },
                tile_vectors = { 2, 3, 4, 5, 6 },
                unroll = setting.isa.capabilities.fma_lane and { 1 } or { 1, 2, 4 },
                block_depth = { 128, 192, 256, 384, 512, 768, 1024, 2048 },
                -- KiB of b that a thread keeps in its L2 cache.
                block_size = { 96, 128, 192, 256, 384, 512, 640, 1024 },
                task_rows = { 96, 192, 384 },
                -- Rows for each thread, counted through all blocks, up to which parts are equal.
                even_rows = { 0, 512, 2048, 8192 },
                -- Thousands of multiply-adds that are worth a thread.
                thread_work = { 64, 128, 256, 1024 },
            }, own.params)
        end,
        constraints = {
            "(tile_rows + 1) * tile_vectors + (isa.capabilities.fma_lane and tile_rows or 1)"
                .. " <= isa.registers",
            "2 * tile_rows * tile_vectors >= isa.registers",
            "block_size * 1024 >= block_depth * tile_vectors * isa.f32.lanes * 4",
        },
        default = function(setting)
            local isa = setting.isa
            local is_widest = isa.f32.lanes > 8
            return util.merge({
                tile_rows = isa.f32.lanes == 1 and 4 or isa.capabilities.fma_lane and 5 or 6,
                tile_vectors = isa.registers // 8,
                unroll = isa.f32.lanes >= 8 and 2 or 1,
                block_depth = is_widest and 1024 or 256,
                block_size = is_widest and 512 or 192,
                task_rows = 192,
                even_rows = 2048,
                thread_work = 128,
            }, util.resolve(own.default, setting))
        end,
    }))
end

return { template = template }
