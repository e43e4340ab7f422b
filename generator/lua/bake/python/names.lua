-- Python's names for what op.lua names.
local names = {}

local KEYWORDS = [[False None True and as assert async await break class continue def del elif else
    except finally for from global if import in is lambda nonlocal not or pass raise return try
    while with yield]]

---What the package imports, and what every Python has loaded before it looks for a package.
local MODULES = "numpy os sys io abc time site stat codecs builtins typing math"

---@param words string
---@return table<string, boolean>
local function set_of(words)
    local set = {}
    for word in words:gmatch("%S+") do
        set[word] = true
    end
    return set
end

---@param name string
---@return boolean
function names.suits_package(name)
    return not set_of(KEYWORDS .. " " .. MODULES)[name]
end

---A scope, in which a name gets underscores after it until it is neither taken nor a keyword.
---@param taken string words
---@return fun(name: string): string claim
function names.scope(taken)
    local set = set_of(KEYWORDS .. " " .. taken)
    return function(name)
        while set[name] do
            name = name .. "_"
        end
        set[name] = true
        return name
    end
end

---@param name string such as gemm_prepared
---@return string class such as GemmPrepared
function names.of_class(name)
    return (("_" .. name):gsub("_+(%w)", string.upper))
end

return names
