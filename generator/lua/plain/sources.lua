-- Reads C and OpenCL files that are not templates, so that they can be used as they are.
local compare = require("arguments").compare
local files = require "files"
local origins = require "origins"
local util = require "util"

local sources = {}

local NAME = "[%a_][%w_]*"
local MAX_FILES = 256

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

---@class Reading
---@field count integer of files
---@field open table<string, boolean> by path
---@field once table<string, boolean> by path
---@field undefined table<string, boolean> by the macro's name

---The file with its own headers in place, and without its definitions of the parameters, but for
---those that follow its own #undef.
---@param path string
---@param defines Values
---@param reading Reading
---@return string
local function gather(path, defines, reading)
    local text, place = files.read(path)
    reading.count, reading.open[path] = reading.count + 1, true
    if reading.count > MAX_FILES then
        util.fail("%s: more than %d files are included", place, MAX_FILES)
    end
    local lines, dropping = {}, false
    for line in (text:gsub("\n$", "") .. "\n"):gmatch("([^\n]*)\n") do
        local directive, rest = line:match("^%s*#%s*(%a+)%s*(.*)")
        local header = directive == "include" and rest:match('^["<]([^">]+)')
        if header and not header:find("^/") then
            header = (path:match("^.*/") .. header):gsub("[^/]+/%.%./", "")
        end
        local written = origins.mark(line, place, #lines + 1)
        local name = rest and rest:match("^" .. NAME)
        -- Timing is without OpenMP, so a project's -fopenmp must not change what ships.
        if dropping or directive == "define" and defines[name] and not reading.undefined[name]
            or directive == "pragma" and rest:find("^omp%s") then
            local opens_comment = line:gsub("/%*.-%*/", ""):gsub("//.*", ""):find("/*", 1, true)
            written, dropping = opens_comment and "/*" or "", line:find("\\%s*$") ~= nil
        elseif directive == "undef" and name then
            reading.undefined[name] = true
        elseif directive == "pragma" and rest:find("^once") then
            written, reading.once[path] = "", true
        elseif header and files.find(header) then
            written = (reading.open[header] or reading.once[header]) and ""
                or gather(header, defines, reading)
        end
        lines[#lines + 1] = written
    end
    reading.open[path] = nil
    return table.concat(lines, "\n")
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
    for at, opener in text:gmatch("()([/\"'])") do
        local start = at --[[@as integer]]
        if start >= position then
            local pair, last = text:sub(start, start + 1), nil
            if pair == "/*" then
                last = select(2, text:find("*/", start + 2, true)) or #text
            elseif pair == "//" then
                last = (text:find("\n", start, true) or #text + 1) - 1
            elseif opener ~= "/" then
                last = text:find("[\n" .. opener .. "]", start + 1) or #text
            end
            if last then
                parts[#parts + 1], position = text:sub(position, start - 1), last + 1
            end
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
---@field path string in the tree of templates
---@field defines Values
---@field entry string a function that it must define
---@field arguments Argument[] that the function must take

---@param source Source
---@param is_c boolean
---@return string text after a #define for each parameter
---@return string code the same, bare
local function read(source, is_c)
    local path, entry = source.path, source.entry
    local text = define(source.defines)
        .. gather(path, source.defines, { count = 0, open = {}, once = {}, undefined = {} })
    local code = "\n" .. bare(origins.strip(text))
    local definitions = {}
    for parameters in code:gmatch("%f[%w_]" .. entry .. "%s*(%b())%s*{") do
        definitions[#definitions + 1] = parameters
    end
    -- A macro may declare an OpenCL kernel, and #if may choose among definitions or parameters.
    if #definitions == 0 and (is_c or not code:find("%f[%w_]" .. entry .. "%f[^%w_]")
        and not code:find("##")) then
        util.fail("%s: defines no function `%s`", select(2, files.find(path)), entry)
    end
    local problem = #definitions == 1 and not definitions[1]:find("#")
        and compare(definitions[1], source.arguments, is_c)
    if problem then
        util.fail("%s: `%s` %s", files.locate(path, entry .. "("), entry, problem)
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
            files.locate(source.path, "omp_"))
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
