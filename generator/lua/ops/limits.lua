-- How many fields, tensors and scalars a call has room for.
local limits = {}

---In `tune` itself, as runtime/header/fragment.h has them.
limits.MOST = { fields = 16, tensors = 24, scalars = 32 }

local LEAST = { fields = 8, tensors = 8, scalars = 4 }

---A header has only the room that its ops need, which keeps its tables small and its calls cheap.
---@param list Op[]
---@return string definitions
function limits.define(list)
    local lines = { "/* Room for the arguments of each of these ops. */\n" }
    for _, kind in ipairs({ "fields", "tensors", "scalars" }) do
        local room = LEAST[kind]
        for _, op in ipairs(list) do
            room = math.max(room, #op[kind])
        end
        lines[#lines + 1] = ("#define TUNED_MAX_%s %d\n"):format(kind:upper(), room)
    end
    return table.concat(lines)
end

return limits
