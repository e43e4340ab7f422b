-- Instruction sets and OpenCL dialects: which suit a device, and their words as functions.
local files = require "files"
local util = require "util"

local vocabularies = {}

---@type fun(name: string): Vocabulary
vocabularies.get = files.once(function(name)
    local own = files.load("isa/" .. name .. ".lua") --[[@as Vocabulary]]
    local base = own.extends and vocabularies.get(own.extends) or {}
    local vocabulary = util.merge(base, own, { name = name })
    for key, group in pairs(own) do
        if type(group) == "table" and #group == 0 then
            vocabulary[key] = util.merge(base[key], group)
        end
    end
    if not math.type(vocabulary.rank) or not vocabulary.backend then
        util.fail("%s: needs a `rank` and a `backend`",
            select(2, files.find("isa/" .. name .. ".lua")))
    end
    vocabulary.features = vocabulary.features or {}
    vocabulary.capabilities = vocabulary.capabilities or {}
    vocabulary.improves = util.keys(own.capabilities or {})
    return vocabulary
end)

---@param backend Backend
---@return Vocabulary[] all the best first
function vocabularies.all(backend)
    local all = util.map(files.list("isa", ".lua"), function(name)
        local vocabulary = vocabularies.get(name)
        return vocabulary.backend == backend and vocabulary or nil
    end)
    table.sort(all, function(a, b)
        return a.rank > b.rank or a.rank == b.rank and a.name < b.name
    end)
    return all
end

---@param vocabulary Vocabulary
---@param device Device
---@return boolean
function vocabularies.runs_on(vocabulary, device)
    for _, feature in ipairs(vocabulary.features) do
        if not util.find(device.features, feature) then
            return false
        end
    end
    return (not vocabulary.arch or vocabulary.arch == device.arch)
        and (not vocabulary.suits or vocabulary.suits(device))
end

---Whether the template can use it, and would get other text than from the one that it extends.
---@param vocabulary Vocabulary
---@param template Template
---@return boolean
function vocabularies.serves(vocabulary, template)
    for _, capability in ipairs(template.needs or {}) do
        if not vocabulary.capabilities[capability] then
            return false
        end
    end
    for _, capability in ipairs(vocabulary.improves) do
        if util.find(template.needs, capability) or util.find(template.uses, capability) then
            return true
        end
    end
    return not vocabulary.extends
end

---@param name string
---@param pattern string with $1, $2, ... for the arguments
---@return fun(...): string
local function substitution(name, pattern)
    return function(...)
        local arguments = { ... }
        local text = pattern:gsub("%$(%d)", function(digit)
            return arguments[tonumber(digit)]
                or error(("argument %s of %s is nil"):format(digit, name), 4)
        end)
        return text
    end
end

---Makes the vocabulary's words callable for one text. A word is a pattern, a function, or
---{signature, body} for a C function, whose signature has @ for its name.
---@param vocabulary Vocabulary
---@param symbol fun(name: string): string
---@return Vocabulary words
---@return fun(): string preamble what must stand before the text, given the words it used
function vocabularies.bind(vocabulary, symbol)
    local definitions = {}

    local function bind_word(name, word)
        if type(word) == "string" and word:find("%$%d") then
            return substitution(name, word)
        elseif type(word) ~= "table" or not word.signature then
            return word
        end
        return function(...)
            definitions[name] = ("%s %s {\n%s\n}\n\n"):format(vocabulary.inline,
                word.signature:gsub("@", symbol(name)), word.body:gsub("\n$", ""))
            return ("%s(%s)"):format(symbol(name), table.concat({ ... }, ", "))
        end
    end

    local words = util.merge(vocabulary)
    for key, group in pairs(vocabulary) do
        if type(group) == "table" and #group == 0 then
            words[key] = {}
            for name, word in pairs(group) do
                words[key][name] = bind_word(name .. "_" .. key, word)
            end
        end
    end

    return words, function()
        local used = util.map(util.keys(definitions), function(name)
            return definitions[name]
        end)
        return (vocabulary.preamble and vocabulary.preamble .. "\n" or "") .. table.concat(used)
    end
end

return vocabularies
