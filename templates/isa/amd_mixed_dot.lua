-- From RDNA 3 on, the dot product is told the sign of each operand.

---@type Vocabulary
return {
    extends = "amd_dot",
    rank = 26,
    suits = function(device)
        return device.name:find("^gfx1[12]%x%x") ~= nil
    end,
    capabilities = { dot_i8 = true, shuffle = true },
    i8 = { dot = "__builtin_amdgcn_sudot4(true, (int)($2), true, (int)($3), $1, false)" },
}
