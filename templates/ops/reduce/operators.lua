-- The operators that the templates inject, and which of them each kind needs.

---@class Operator
---@field name string
---@field identity string
---@field beats? string the comparison by which a value replaces the one so far

---@type table<string, Operator>
local operator = {
    sum = { name = "sum", identity = "0" },
    min = { name = "min", identity = "INFINITY", beats = "<" },
    max = { name = "max", identity = "-INFINITY", beats = ">" },
}

return {
    operator = operator,
    kinds = {
        sum = { sums = true, extremes = {} },
        mean = { sums = true, extremes = {} },
        min = { sums = false, extremes = { operator.min } },
        max = { sums = false, extremes = { operator.max } },
        stats = { sums = true, extremes = { operator.min, operator.max } },
    },
}
