-- Makes an op of a problem in the T1 format, which Kernel Tuner, KTT and BAT take as their input.
local document = require "t1.document"
local host = require "host" --[[@as Host]]
local launch = require "t1.launch"
local op_text = require "t1.op_text"
local read_arguments = require("t1.arguments").read
local read_parameters = require("t1.parameters").read
local starter = require "starter"
local util = require "util"

local t1 = {}

local ENDINGS = { OpenCL = { "cl", "ocl", "opencl" }, C = { "c" } }
local BUDGETS = { TuningDuration = " --budget %.0fs", ConfigurationCount = " --evals %.0f" }

---@class T1Context
---@field parameters Parameters
---@field folder string the problem's, as a prefix of paths
---@field find fun(member: Member): string, string the path and the contents of a file
---@field files table<string, string> to write
---@field notes string[] for the user

---@param folder string
---@param name string
---@return string
local function path_in(folder, name)
    return name:find("^/") and name or folder .. name
end

---Kernel Tuner looks in the current folder and above the problem's too.
---@param folder string
---@return fun(member: Member): string, string
local function finder(folder)
    return function(member)
        for _, start in ipairs({ folder, "", folder .. "../" }) do
            local path = path_in(start, member:text())
            local contents = host.read(path)
            if contents then
                return path, contents
            end
        end
        return member:fail("names %s, which cannot be read", path_in(folder, member:text()))
    end
end

---@param path string from the current folder
---@return string path from the op's folder, which is in the current one
local function from_op(path)
    return path_in("../", path)
end

---@param kernel Member
---@return "OpenCL"|"C"
local function read_language(kernel)
    local language = kernel:get("Language")
    return util.spelled(util.keys(ENDINGS), language:text()) --[[@as "OpenCL"|"C"]]
        or util.fail("the kernel is in %s, and tune builds only OpenCL and C. Port it, and then "
            .. "change Language and KernelFile", language.value)
end

---@param spec table
---@param name string
---@param value string
---@param context T1Context
local function define(spec, name, value, context)
    if not spec.params[name] then
        spec.params[name] = { math.tointeger(tonumber(value)) or value }
        table.insert(context.parameters.list, { name = name, values = spec.params[name] })
    end
end

---@param spec table
---@param kernel Member
---@param language string
---@param context T1Context
local function add_options(spec, kernel, language, context)
    local words = util.map(kernel:get("CompilerOptions"):one_or_more(), function(option)
        return option:text()
    end)
    local kept, dropped = {}, {}
    for word in (" " .. table.concat(words, " ")):gsub("(%s%-[DI])%s+", "%1"):gmatch("%S+") do
        local name, value = word:match("^%-D(%a[%w_]*)=?(.*)")
        if word:find("^%-I") then
            table.insert(spec.include, from_op(path_in(context.folder, word:sub(3))))
        elseif language == "C" and name then
            define(spec, name, word:find("=") and value or "1", context)
        else
            table.insert((language == "C" or word:find("^%-%-?std=")) and dropped or kept, word)
        end
    end
    spec.options = #kept > 0 and table.concat(kept, " ") or nil
    if #dropped > 0 then
        table.insert(context.notes, "Left out the compiler options " .. table.concat(dropped, " "))
    end
end

---The kernel stays where it is, unless its name does not tell its language.
---@param spec table
---@param kernel Member
---@param language string
---@param context T1Context
---@return string source
local function add_file(spec, kernel, language, context)
    local path, source = context.find(kernel:get("KernelFile"))
    spec.file = from_op(path)
    if not util.find(ENDINGS[language], path:match("%.(%w+)$")) then
        table.insert(spec.include, spec.file:match("^.*/"))
        spec.file = spec.name .. "." .. ENDINGS[language][1]
        context.files[spec.file] = source
    end
    return source
end

---@param spec table
---@param kernel Member
---@param source string
---@param context T1Context
local function add_launch(spec, kernel, source, context)
    local read = launch.read(kernel, context.parameters)
    spec.work_items, spec.group_size, spec.residence = read.work_items, read.group_size, "device"
    for _, name in ipairs(util.keys(read.defines)) do
        if source:find("%f[%w_]" .. name .. "%f[^%w_]") then
            define(spec, name, read.defines[name], context)
        end
    end
end

---@param problem Member
---@return string options of `tune` that spend as much
local function budget_of(problem)
    local options = {}
    for _, budget in ipairs(problem:get("Budget"):items()) do
        local amount = budget:get("BudgetValue").value
        local format = BUDGETS[budget:get("Type").value]
        options[#options + 1] = format and type(amount) == "number" and amount >= 1
            and format:format(amount) or nil
    end
    return #options > 0 and table.concat(options) or " --budget 1m"
end

---Says how large the space is, which even a problem that cannot be built has.
---@param file any the JSON
---@return string
function t1.describe(file)
    return read_parameters(document.open(file)):describe()
end

---@class T1Op
---@field files table<string, string> the contents of each, by its path in the op's folder
---@field notes string[]
---@field target string to try it on
---@field budget string

---@param file any the JSON
---@param path string of the file
---@param name string of the op, whose folder goes in the current one
---@return T1Op
function t1.convert(file, path, name)
    starter.check_name(name)
    local problem, folder = document.open(file), path:match("^.*/") or ""
    local kernel, parameters = problem:get("KernelSpecification"), read_parameters(problem)
    local language = read_language(kernel)
    local context = { parameters = parameters, folder = folder, find = finder(folder), files = {},
        notes = {} }
    local spec = { name = kernel:get("KernelName"):identifier(), include = {}, params = {},
        constraints = parameters.constraints, default = parameters.default }
    for _, param in ipairs(parameters.list) do
        spec.params[param.name] = param.values
    end
    local source = add_file(spec, kernel, language, context)
    add_options(spec, kernel, language, context)
    launch.declare_problem_size(kernel, parameters)
    if language == "OpenCL" then
        add_launch(spec, kernel, source, context)
    end
    local arguments = read_arguments(kernel, context)
    spec.arguments, spec.ranges, spec.inputs = arguments.list, arguments.ranges, arguments.inputs
    spec.answers, spec.tolerance = arguments.answers or "default", arguments.tolerance
    if not arguments.answers then
        table.insert(context.notes, ("Variants are checked against the default configuration. "
            .. "To bake one, first enable `trust_default` in %s/op.lua."):format(name))
    end
    context.files["op.lua"] = op_text.write(spec, util.names(parameters.list))
    return { files = context.files, notes = context.notes, budget = budget_of(problem),
        target = language == "C" and "cpu" or "opencl" }
end

return t1
