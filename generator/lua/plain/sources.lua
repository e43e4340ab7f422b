-- Reads C and OpenCL files that are not templates, so that they can be used as they are.
local compare = require("signatures").compare
local files = require "files"
local origins = require "origins"
local reading = require "reading"
local util = require "util"

local sources = {}

local NAME = "[%a_][%w_]*"

---The constants of <math.h> that plain C11 hides.
local CONSTANTS = { M_E = math.exp(1), M_LN2 = math.log(2), M_LN10 = math.log(10),
    M_LOG2E = 1 / math.log(2), M_PI = math.pi, M_PI_2 = math.pi / 2, M_PI_4 = math.pi / 4,
    M_1_PI = 1 / math.pi, M_2_PI = 2 / math.pi, M_2_SQRTPI = 2 / math.sqrt(math.pi),
    M_SQRT2 = math.sqrt(2), M_SQRT1_2 = math.sqrt(0.5) }

---Words that can stand where a declared name does.
local KEYWORDS = {}
for word in ([[char const double enum extern float inline int long restrict short signed static
    struct typedef union unsigned void volatile]]):gmatch("%a+") do
    KEYWORDS[word] = true
end

---@param defines Values
---@return string
local function define(defines)
    return table.concat(util.map(util.keys(defines), function(name)
        return ("#define %s %s\n"):format(name, defines[name])
    end))
end

---@param text string
---@return string code without comments, literals, escapes and continuations
local function bare(text)
    text = text:gsub("\\.", "")
    local parts, position = {}, 1
    for start in text:gmatch("()[/\"']") do
        local last = start >= position and reading.span_end(text, start --[[@as integer]])
        if last then
            parts[#parts + 1], position = text:sub(position, start - 1), last + 1
        end
    end
    return table.concat(parts, " ") .. " " .. text:sub(position)
end

---The functions, variables, types and enumerators that the code defines at file scope.
---@param code string without directives
---@return table<string, boolean>
local function defined_names(code)
    local names = {}
    code = code:gsub("%f[%w_]extern%s*{", " "):gsub("__attribute__%s*%b()", " ")
        :gsub("_?[aA]lignas%s*%b()", " ")
    code = code:gsub("%f[%w_](enum%f[^%w_][%s%w_]*)(%b{})", function(head, body)
        for name in body:gsub("%b()", ""):gmatch("[{,]%s*(" .. NAME .. ")") do
            names[name] = true
        end
        return head .. "{}"
    end)
    -- What is left of a definition is its declarator. A prototype has no mark that ends one.
    code = code:gsub("%b{}", "@"):gsub("%b[]", ""):gsub("%(%s*%*%s*(" .. NAME .. ")%s*%)%s*%b()",
        " %1"):gsub("%b()%s*@", "@"):gsub("%b()", "?"):gsub("=[^;,]*", "")
        :gsub("%f[%w_]extern%f[^%w_][^;@]*;", "")
    for name in code:gmatch("%f[%w_](" .. NAME .. ")%s*[@;,]") do
        names[name] = not KEYWORDS[name] or nil
    end
    return names
end

---Kernels written for a C++ compiler have `extern "C"`, and C does not.
---@param text string
---@return string
local function without_linkage(text)
    return (text:gsub('extern "C"([%s\1\2%d]*)(%b{})', function(space, block)
        return space .. block:sub(2, -2)
    end):gsub('extern "C" +([%a_])', "%1"))
end

---@class Source
---@field paths string[] in the tree of templates
---@field include string[] folders, likewise
---@field defines Values
---@field entries {name: string, arguments: Argument[]}[] the functions that it must define
---@field returns_text? boolean whether they must return a pointer

---@param source Source
---@param words string
---@return string place of the first of its files that has the words, else of the first
local function locate(source, words)
    for _, path in ipairs(source.paths) do
        if files.read(path):find(words, 1, true) then
            return files.locate(path, words)
        end
    end
    return (select(2, files.find(source.paths[1])))
end

---@param source Source
---@param is_c boolean
---@return string text after a #define for each parameter
---@return string code the same, bare
local function read(source, is_c)
    local text = define(source.defines) .. reading.text(source, is_c)
    local code = "\n" .. bare(origins.strip(text))
    for _, entry in ipairs(source.entries) do
        local name, definitions = entry.name, {}
        for parameters in code:gmatch("%f[%w_]" .. name .. "%s*(%b())%s*{") do
            definitions[#definitions + 1] = parameters
        end
        -- A macro may declare an OpenCL kernel, and #if may choose among definitions or parameters.
        if #definitions == 0 and (is_c or not code:find("%f[%w_]" .. name .. "%f[^%w_]")
            and not code:find("##")) then
            util.fail("%s: defines no function `%s`", locate(source, name .. "("), name)
        end
        local problem = #definitions == 1 and not definitions[1]:find("#")
            and compare(definitions[1], entry.arguments, is_c)
            or source.returns_text and not code:find("%*%s*" .. name .. "%s*%(")
            and "must return a `const char *`: NULL if all is right, else what is wrong"
        if problem then
            util.fail("%s: `%s` %s", locate(source, name .. "("), name, problem)
        end
    end
    return text, code
end

---An OpenCL file as a whole program.
---@param source Source
---@return string
function sources.program(source)
    return (read(source, false))
end

---A C file as part of a fragment. Many fragments share a translation unit, so each name that it
---defines is renamed, and each macro is put back as it was.
---@param source Source
---@param symbol fun(name: string): string makes the new names, of "own_" and the old
---@param switches string[] macros that are 1 within it
---@return string
function sources.embed(source, symbol, switches)
    local text, code = read(source, true)
    if code:find("%f[%w_]omp_[%w_]+%s*%(") and not code:find("_OPENMP") then
        util.fail("%s: OpenMP's functions cannot be called, since a header needs only libc",
            locate(source, "omp_"))
    end
    text = without_linkage(text)
    local macros, renames = { restrict = true }, { restrict = "__restrict" }
    for name in code:gmatch("\n[ \t]*#[ \t]*define[ \t]+(" .. NAME .. ")") do
        macros[name] = true
    end
    for _, name in ipairs(switches) do
        macros[name], renames[name] = true, "1"
    end
    local names = defined_names((code:gsub("\n[ \t]*#[^\n]*", "")))
    for name in code:gmatch("%f[%w_]M_[%u%d_]+") do
        if CONSTANTS[name] and not macros[name] and not names[name] then
            macros[name], renames[name] = true, ("%.17g"):format(CONSTANTS[name])
        end
    end
    local before, after = {}, {}
    if code:gsub("%f[%w_]long%s+long%f[^%w_]", ""):find("%f[%w_]long%f[^%w_]") then
        before[1] = '#if __SIZEOF_LONG__ != 8\n#error "Your kernel was verified with a long of 64 '
            .. 'bits. Write int64_t in its place."\n#endif\n'
    end
    for _, name in ipairs(util.keys(util.merge(macros, names))) do
        renames[name] = renames[name] or not macros[name] and symbol("own_" .. name) or nil
        before[#before + 1] = ('#pragma push_macro("%s")\n#undef %s\n'):format(name, name)
        after[#after + 1] = ('\n#undef %s\n#pragma pop_macro("%s")'):format(name, name)
    end
    return table.concat(before) .. define(renames) .. text .. table.concat(after)
end

return sources
