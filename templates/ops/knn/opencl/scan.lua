-- The textbook search: lanes share out the rows for one query, and each keeps a sorted list.

---@type Template
return {
    specialise = { "metric" },
    serves = { "storage", "filtered" },
    helpers = { whole_rows = false, code_run = 0 },
    params = {
        block_size = { 8, 32, 128 },
        lanes_per_query = { 1, 8, 32, 128 },
        unroll = { 1, 4 },
        chunk_size = { 50000, 400000 },
        block_rows = { 1, 8 },
    },
    constraints = { "block_size <= device.max_group", "lanes_per_query <= block_size" },
    default = function(setting)
        return { block_size = 128, lanes_per_query = setting.shape.queries < 64 and 128 or 32,
            unroll = 4, chunk_size = 50000, block_rows = 8 }
    end,
    landmarks = {
        textbook = { block_size = 8, lanes_per_query = 8, unroll = 1, chunk_size = 50000,
            block_rows = 1 },
    },
    layout = function(values)
        return "blocks", { block_rows = values.block_rows, code_run = 0, whole_rows = false }
    end,
}
