-- Expands a template: a line that starts with % is Lua, and ${...} inserts a value.
local files = require "files"
local origins = require "origins"
local util = require "util"

local expander = {}

local MAX_OUTPUT = 16 << 20
local MAX_DEPTH = 32

---Names that every template has, beside Lua's own.
local builtins = {}

---@param pattern string|fun(index: integer): string
---@param index integer
---@return string
local function term(pattern, index)
    return type(pattern) == "string" and pattern:gsub("#", index) or pattern(index)
end

---Joins the pattern for i = 0 to count - 1, with each # replaced by i.
---@param count integer
---@param pattern string|fun(index: integer): string
---@param separator? string ", " if not given
---@return string
function builtins.each(count, pattern, separator)
    local parts = {}
    for index = 0, count - 1 do
        parts[index + 1] = term(pattern, index)
    end
    return table.concat(parts, separator or ", ")
end

---Combines terms pairwise, for the shortest chain of dependent operations.
---@param count integer
---@param pattern string|fun(index: integer): string as for `each`
---@param combine fun(a: string, b: string): string
---@return string
function builtins.tree(count, pattern, combine)
    if count < 1 then
        error("tree needs at least one term", 2)
    end
    local function join(first, last)
        local middle = (first + last) // 2
        return first == last and term(pattern, first)
            or combine(join(first, middle), join(middle + 1, last))
    end
    return join(0, count - 1)
end

---"base + offset", or just the base.
---@param base string
---@param offset integer
---@return string
function builtins.plus(base, offset)
    return offset == 0 and base or base .. " + " .. (math.tointeger(offset) or offset)
end

---One line of Lua for each line of the template, so that errors give the template's line.
---@param text string
---@param place string
---@return string
local function translate(text, place)
    local lines = {}
    for line in text:gsub("\n$", ""):gsub("$", "\n"):gmatch("(.-)\n") do
        local code = line:match("^%s*%%(.*)")
        if not code then
            local parts, position = {}, 1
            for from, braces, to in line:gmatch("()%$(%b{})()") do
                local expression = braces:sub(2, -2)
                parts[#parts + 1] = ("%q, _value((%s), %q), "):format(
                    line:sub(position, from - 1), expression, expression)
                position = to
            end
            if line:find("${", position, true) then
                util.fail("%s:%d: ${ is not closed on its line", place, #lines + 1)
            end
            code = ("_line(%d, %s%q);"):format(#lines + 1, table.concat(parts), line:sub(position))
        end
        lines[#lines + 1] = code
    end
    return "local _ENV, _line, _value = ...; " .. table.concat(lines, "\n")
end

---@type fun(path: string): {chunk: function, place: string}
local compile = files.once(function(path)
    local text, place = files.read(path)
    local chunk, problem = load(translate(text, place), "@" .. place, "t")
    if not chunk then
        error(files.clarify(place, problem), 0)
    end
    return { chunk = chunk, place = place }
end)

---@param value any
---@param expression string
---@return string
local function show(value, expression)
    if type(value) == "number" then
        return tostring(math.tointeger(value) or value)
    elseif type(value) ~= "string" then
        local kind = value == nil and "nil" or "a " .. type(value)
        error(("${%s} is %s, not text or a number"):format(expression, kind), 2)
    end
    return value
end

---Takes away the indentation of the first line from all.
---@param lines string[]
---@return string
local function dedent(lines)
    local indent = (lines[1] or ""):match("^ *")
    return (("\n" .. table.concat(lines, "\n")):gsub("\n" .. indent, "\n"):sub(2))
end

---@param path string in the tree of templates
---@param names table<string, any> what the template may refer to
---@param depth? integer how many files include it in turn
---@return string text with no newline at its end
function expander.expand(path, names, depth)
    path = path:gsub("[^/]+/%.%./", "")
    local template = compile(path)
    local output, size = {}, 0

    -- An inserted value of several lines keeps the indentation, and an empty one its line to itself
    -- leaves no line.
    local function add_line(number, first, ...)
        local line = first
        if ... then
            local indent = first:match("^ *")
            line = table.concat({ first, ... }):gsub("\n([^\n])", "\n" .. indent .. "%1")
            if line == indent then
                return
            end
        end
        size = size + #line + 1
        if size > MAX_OUTPUT then
            error(("stopped after %d MiB of output: an endless loop?"):format(MAX_OUTPUT >> 20), 2)
        end
        output[#output + 1] = origins.mark(line, template.place, number)
    end

    local scope = util.merge(builtins, names)

    ---Turns a function that writes lines into one that returns them, to use inside ${...}.
    function scope.block(write)
        return function(...)
            local outer = output
            output = {}
            write(...)
            local text = dedent(output)
            output = outer
            return text
        end
    end

    ---Expands another file, named from the op's folder, with the same names and `more`.
    function scope.include(other, more)
        if depth == MAX_DEPTH then
            error(("stopped at %d nested includes: an endless loop?"):format(MAX_DEPTH), 2)
        end
        return expander.expand(path:match("^[^/]*/") .. other, util.merge(names, more),
            (depth or 0) + 1)
    end

    setmetatable(scope, {
        __index = function(_, name)
            if _G[name] == nil then
                error(("unknown name '%s'"):format(name), 2)
            end
            return _G[name]
        end,
    })
    local ok, problem = pcall(template.chunk, scope, add_line, show)
    if not ok then
        error(files.clarify(template.place, problem), 0)
    end
    return table.concat(output, "\n")
end

return expander
