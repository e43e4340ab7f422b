-- Expands a template: a line that starts with % is Lua, and ${...} inserts a value. In that Lua,
-- `text in backticks` is a string that may hold ${...} too.
local files = require "files"
local origins = require "origins"
local util = require "util"

local expander = {}

local MAX_OUTPUT = 16 << 20
local MAX_DEPTH = 32

---Names that every template has, beside Lua's own.
local builtins = {}

---@param pattern string|fun(item: any): string
---@param item any
---@return string
local function term(pattern, item)
    if type(pattern) ~= "string" then
        return pattern(item)
    end
    return (pattern:gsub("#", type(item) == "string" and { ["#"] = item } or item))
end

---Joins the pattern for each item, which replaces every # in it.
---@param items integer|any[] a count stands for 0 to count - 1
---@param pattern string|fun(item: any): string
---@param separator? string ", " if not given
---@return string
function builtins.each(items, pattern, separator)
    local parts, list = {}, type(items) == "table" and items
    for index = 0, (list and #list or items) - 1 do
        parts[index + 1] = term(pattern, list and list[index + 1] or index)
    end
    return table.concat(parts, separator or ", ")
end

---For a loop that writes one term of a list on each line.
---@param items integer|any[] as for `each`
---@param separator string
---@param ending? string what follows the last item in its place
---@return fun(): any, string? iterator over each item and what follows it
function builtins.separated(items, separator, ending)
    local list = type(items) == "table" and items
    local count, done = list and #list or items, 0
    return function()
        done = done + 1
        if done <= count then
            return list and list[done] or done - 1, done < count and separator or ending or ""
        end
    end
end

---Two nested loops in one.
---@param rows integer
---@param cols integer
---@return fun(): integer?, integer? iterator over each row and column, from 0, row by row
function builtins.grid(rows, cols)
    local index = -1
    return function()
        index = index + 1
        if cols > 0 and index < rows * cols then
            return index // cols, index % cols
        end
    end
end

---@param condition any
---@param text string
---@return string text or else nothing
function builtins.when(condition, text)
    if condition then
        return text
    end
    return ""
end

---Combines terms pairwise, for the shortest chain of dependent operations.
---@param count integer
---@param pattern string|fun(index: integer): string as for `each`
---@param combine string|fun(a: string, b: string): string text has $1 and $2 for the two
---@return string
function builtins.tree(count, pattern, combine)
    if count < 1 then
        error("tree needs at least one term", 2)
    end
    local function join(first, last)
        local middle = (first + last) // 2
        if first == last then
            return term(pattern, first)
        end
        local a, b = join(first, middle), join(middle + 1, last)
        return type(combine) == "string" and (combine:gsub("%$[12]", { ["$1"] = a, ["$2"] = b }))
            or combine(a, b)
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

---@param text string
---@return string[]? parts Lua for its plain stretches and its values; none if a ${ is not closed
local function split(text)
    local parts, position = {}, 1
    for from, braces, to in text:gmatch("()%$(%b{})()") do
        local expression = braces:sub(2, -2)
        -- The copy for messages has no backtick that could close one left open.
        util.append(parts, ("%q"):format(text:sub(position, from - 1)),
            ("_value((%s), %s)"):format(expression, ("%q"):format(expression):gsub("`", "\\096")))
        position = to
    end
    parts[#parts + 1] = ("%q"):format(text:sub(position))
    return not text:find("${", position, true) and parts or nil
end

---@param code string Lua
---@param at integer
---@return integer last the end of the string or comment that starts there, or else `at`
local function skip_literal(code, at)
    local level = code:match("^%[(=*)%[", at) or code:match("^%-%-%[(=*)%[", at)
    local quote = code:match("^[\"']", at)
    if level then
        return select(2, code:find("]" .. level .. "]", at, true)) or #code
    elseif not quote then
        return select(2, code:find("^%-%-[^\n]*", at)) or at
    end
    local stop = code:find("[\\" .. quote .. "]", at + 1)
    while stop and code:sub(stop, stop) ~= quote do
        stop = code:find("[\\" .. quote .. "]", stop + 2)
    end
    return stop or #code
end

---Turns each text in backticks into a concatenation.
---@param code string Lua
---@param place string
---@return string
local function translate_backticks(code, place)
    local done, position = {}, 1
    local at = code:find("`", 1, true) and code:find("[`\"'[-]")
    while at do
        if code:sub(at, at) == "`" then
            local text = code:match("^`([^`\n]*)`", at)
            local parts = text and split(text)
            if not parts then
                local _, breaks = code:sub(1, at):gsub("\n", "")
                util.fail("%s:%d: %s is not closed on its line", place, breaks + 1,
                    text and "${ in backticks" or "`")
            end
            ---@cast parts -nil
            util.append(done, code:sub(position, at - 1), "(", table.concat(parts, " .. "), ")")
            position = at + #text + 2
        end
        at = code:find("[`\"'[-]", math.max(position, skip_literal(code, at) + 1))
    end
    return table.concat(done) .. code:sub(position)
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
            local parts = split(line)
            if not parts then
                util.fail("%s:%d: ${ is not closed on its line", place, #lines + 1)
            end
            ---@cast parts -nil
            code = ("_line(%d, %s);"):format(#lines + 1, table.concat(parts, ", "))
        end
        lines[#lines + 1] = code
    end
    return "local _ENV, _line, _value = ...; "
        .. translate_backticks(table.concat(lines, "\n"), place)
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
---@return string|number
local function show(value, expression)
    local kind = type(value)
    if kind == "string" then
        return value
    elseif kind == "number" then
        return math.tointeger(value) or value
    end
    kind = value == nil and "nil" or "a " .. kind
    error(("${%s} is %s, not text or a number"):format(expression, kind), 2)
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
            line = table.concat({ first, ... })
            if line == indent then
                return
            elseif line:find("\n", 1, true) then
                line = line:gsub("\n([^\n])", "\n" .. indent .. "%1")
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
