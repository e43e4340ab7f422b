-- Writes the words for PTX's tensor core products.
local util = require "util"

local CONSTRAINTS = { int = "r", uint = "r", float = "f", double = "d" }

---@param name string
---@param type string of OpenCL, with up to four lanes
---@param first integer the number of its first operand
---@return string numbers
---@return string operands
---@return integer next the number of the operand after them
local function bind(name, type, first)
    local scalar, digit = type:match("^(%a+)(%d?)$")
    local numbers, operands = {}, {}
    for lane = 1, tonumber(digit) or 1 do
        numbers[lane] = "%" .. first + lane - 1
        operands[lane] = ('"%s"(%s)'):format(CONSTRAINTS[scalar],
            digit == "" and name or name .. "." .. ("xyzw"):sub(lane, lane))
    end
    return table.concat(numbers, ", "), table.concat(operands, ", "), first + #numbers
end

return {
    ---@param form string the instruction's shape, layouts and types
    ---@param sum string the scalar type of its four sums
    ---@param a string the type of what a lane holds of a
    ---@param b string likewise of b
    ---@return {signature: string, body: string}
    word = function(form, sum, a, b)
        local a_numbers, a_operands, next = bind("a", a, 4)
        local b_numbers, b_operands = bind("b", b, next)
        local sums = util.map({ 0, 1, 2, 3 }, function(index)
            return ('"+%s"(s%d)'):format(CONSTRAINTS[sum], index)
        end)
        return { signature = ("%s4 @(%s4 sum, %s a, %s b)"):format(sum, sum, a, b), body = ([[
    %s s0 = sum.x, s1 = sum.y, s2 = sum.z, s3 = sum.w;
    asm volatile("mma.sync.aligned.%s "
                 "{%%0, %%1, %%2, %%3}, {%s}, {%s}, {%%0, %%1, %%2, %%3};"
                 : %s
                 : %s, %s);
    return (%s4)(s0, s1, s2, s3);]]):format(sum, form, a_numbers, b_numbers,
            table.concat(sums, ", "), a_operands, b_operands, sum) }
    end,
}
