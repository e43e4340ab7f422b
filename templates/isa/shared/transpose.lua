-- Writes the word that transposes a square of vectors in registers.

---One round: from a pair of rows, `distance` apart, the two that take their places.
---@alias Round {distance: integer, low: string, high: string} patterns over $1 and $2

---@param type string of a vector
---@param lanes integer
---@param rounds Round[]
---@param preface? string
---@return table<string, string>
local function word(type, lanes, rounds, preface)
    local lines = { ("%s    %s low;"):format(preface or "", type) }
    for _, round in ipairs(rounds) do
        for row = 0, lanes - 1 do
            if row & round.distance == 0 then
                local pair = { ["$1"] = ("rows[%d]"):format(row),
                    ["$2"] = ("rows[%d]"):format(row + round.distance) }
                lines[#lines + 1] = ("    low = %s;\n    $2 = %s, $1 = low;")
                    :format(round.low, round.high):gsub("%$%d", pair)
            end
        end
    end
    return { signature = ("void @(%s *rows)"):format(type), body = table.concat(lines, "\n") }
end

return { word = word }
