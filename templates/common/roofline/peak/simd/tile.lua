---@type Template
return {
    uses = { "dot_i8" },
    specialise = { "type" },
    params = { tile_rows = { 4, 6 }, tile_vectors = { 2, 4 } },
    constraints = { "(tile_rows + 1) * tile_vectors < isa.registers" },
}
