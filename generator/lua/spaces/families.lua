-- A family is one template with one vocabulary, for a device and a shape: the variants of a space.
local files = require "files"
local fragments = require "fragments"
local host = require "host" --[[@as Host]]
local mistakes = require "mistakes"
local shapes = require "shapes"
local space = require "space"
local util = require "util"
local vocabularies = require "vocabularies"

local families = {}

local KEYS = [[arithmetic backend constraints default helpers landmarks layout leads multiples
    needs params serves source specialise starts suits title traffic uses]]

---A valid point is looked for this close to a hint, before the whole space is listed.
local NEAR_STEPS = 4

---@class Family
---@field template Template
---@field setting Setting
---@field params {name: string, values: Value[]}[]
---@field env table<string, any> what constraints see beside the parameters
---@field constraints string[] the template's, and that the shape is a multiple of the tiles
---@field built? SpaceListing
local Family = {}
Family.__index = Family

---@param op Op
---@param backend Backend
---@param name string
---@param file string the Lua file that gave it
---@param given Template
---@return Template
local function complete_template(op, backend, name, file, given)
    -- A copy, since another op may build on the same table.
    local template = util.merge(given) --[[@as Template]]
    local _, place = files.find(file)
    local problem = util.unknown_key(template, KEYS)
        or mistakes.in_template(template)
    if problem then
        util.fail("%s: %s", place, problem)
    elseif (template.backend or backend) ~= backend then
        util.fail("%s: the template of this kernel belongs in %s/", place, template.backend)
    end
    if op.prepared ~= (type(template.layout) == "function") then
        util.fail("%s: a template has a `layout` function if and only if its op prepares", place)
    end
    for key in pairs(template.multiples or {}) do
        local field = fragments.field(op, key)
        if not field or field.choices or op.prepared then
            util.fail("%s: `multiples` has %s, which is no size of an op without prepare", place,
                key)
        end
    end
    if type(template.params) == "table" and type(template.default) == "table" then
        for key in pairs(template.default --[[@as table]]) do
            if not template.params[key] then
                util.fail("%s: the default has `%s`, which is not among the params", place, key)
            end
        end
    end
    if template.specialise == true then
        template.specialise = util.map(op.fields, function(field)
            return field.choices and field.name
        end)
    end
    for _, key in ipairs(template.specialise --[=[@as string[]]=] or {}) do
        local field = fragments.field(op, key)
        if not field or not field.choices or op.prepared and not field.prepare then
            util.fail("%s: cannot specialise on %s, which is no choice%s", place, key,
                op.prepared and " known at prepare" or "")
        end
    end
    template.op, template.backend, template.name, template.path = op, backend, name, file
    return template
end

---@type fun(path: string, op: Op, backend: Backend, name: string): Template
local load_template = files.once(function(path, op, backend, name)
    local inline = op.templates[name] and op.templates[name].backend == backend
    return complete_template(op, backend, name, inline and op.name .. "/op.lua" or path,
        inline and op.templates[name] or files.load(path))
end)

---The op's reference function as a template, if it has one.
---@param op Op
---@return Template?
function families.reference(op)
    if op.reference then
        local template = complete_template(op, "simd", "reference", op.name .. "/op.lua",
            files.load("plain/fallback.lua").template(op))
        template.is_reference, template.serves = true, util.names(op.fields)
        return template
    end
end

---@param op Op
---@param backend Backend
---@return Template[] templates the op's defaults first
function families.templates(op, backend)
    local preferred = op.defaults and op.defaults[backend] or {}
    local names = type(preferred) == "string" and { preferred }
        or util.merge(preferred --[[@as table]])
    for _, name in ipairs(util.keys(op.templates)) do
        if op.templates[name].backend == backend and not util.find(names, name) then
            names[#names + 1] = name
        end
    end
    for _, name in ipairs(files.list(op.name .. "/" .. backend, ".lua")) do
        if not util.find(names, name) then
            names[#names + 1] = name
        end
    end
    if #names == 0 and backend == "simd" then
        return { families.reference(op) }
    end
    return util.map(names, function(name)
        return load_template(("%s/%s/%s.lua"):format(op.name, backend, name), op, backend, name)
    end)
end

---@param templates Template[] as `families.templates` gives them
---@param shape Values
---@param device Device
---@return Template[] templates first those that lead for the shape
function families.ranked(templates, shape, device)
    local leading, others = {}, {}
    for _, template in ipairs(templates) do
        local leads = template.leads and host.watched(template.leads, shape, device)
        table.insert(leads and leading or others, template)
    end
    return table.move(others, 1, #others, #leading + 1, leading)
end

---In Lua 2^3 and 16 / 2 are 8.0, which C would not take as a size, and so is 8.0, by which C must
---not divide as integers. Only the file's text tells them apart.
---@param template Template
---@param name string
---@param values Value[]
---@return boolean
local function is_real(template, name, values)
    local has_whole_float = false
    for _, value in ipairs(values) do
        if math.type(value) == "float" and not math.tointeger(value) then
            return true
        end
        has_whole_float = has_whole_float or math.type(value) == "float"
    end
    local pattern = "%f[%w_]" .. name .. "[\"'%]]*%s*=%s*(%b{})"
    local written = has_whole_float and files.read(template.path):match(pattern)
    return written and written:find("[{,;]%s*%-?%d+%.%d*%s*[,;}]") ~= nil or false
end

---@param values Value[]
---@param are_real boolean
---@return Value[] values each once, and whole numbers as integers unless they are real
local function distinct(values, are_real)
    local seen = {}
    return util.map(values, function(value)
        if not seen[value] then
            seen[value] = true
            return not are_real and math.type(value) and math.tointeger(value) or value
        end
    end)
end

---@param template Template
---@param setting Setting
---@return Family
local function new_family(template, setting)
    local lists = util.merge(util.resolve(template.params, setting))
    local problem = mistakes.in_params(lists)
    if problem then
        util.fail("%s: %s", files.locate(template.path, "params"), problem)
    elseif #(setting.device.core_sets or {}) > 1 then
        lists.cores = setting.device.core_sets
    end
    local params = { { name = "isa", values = { setting.isa.name } } }
    for _, name in ipairs(util.keys(lists)) do
        params[#params + 1] = { name = name,
            values = distinct(lists[name], is_real(template, name, lists[name])) }
    end
    local env = util.merge({ math = math }, template.helpers, setting)
    local constraints = util.merge(template.constraints)
    for _, name in ipairs(util.keys(template.multiples or {})) do
        constraints[#constraints + 1] = ("shape.%s %% (%s) == 0"):format(name,
            template.multiples[name])
    end
    return setmetatable({ template = template, setting = setting, params = params, env = env,
        constraints = constraints }, Family)
end

---@param template Template
---@param shape Values
---@return Values choices of the optional fields that the template knows nothing of
local function unserved(template, shape)
    return shapes.optional_choices(template.op, shape, function(field)
        return not util.find(template.serves, field.name)
            and not util.find(template.specialise --[=[@as string[]]=], field.name)
    end)
end

---@param template Template
---@param shape Values
---@param device Device
---@return Family[] families one for each vocabulary that will do, the best first
function families.of(template, shape, device)
    local is_served = shapes.is_usual(template.op, unserved(template, shape))
    return util.map(is_served and vocabularies.all(template.backend) or {}, function(isa)
        local setting = { isa = isa, device = device, shape = shape }
        if vocabularies.runs_on(isa, device) and vocabularies.serves(isa, template) then
            return (not template.suits or host.watched(template.suits, setting))
                and host.watched(new_family, template, setting) or nil
        end
    end)
end

---@return Values choices those that the template is specialised on, or limited to
function Family:choices()
    local choices = unserved(self.template, self.setting.shape)
    for _, name in ipairs(self.template.specialise --[=[@as string[]]=] or {}) do
        choices[name] = self.setting.shape[name]
    end
    return choices
end

---@param wanted table<string, Value[]> the values to keep of some parameters
---@return Family? narrowed nil when it lacks one of the parameters, or all their values
function Family:narrow(wanted)
    local params = util.merge(self.params)
    for name, values in pairs(wanted) do
        local index = util.find(util.names(params), name)
        local kept = util.map(index and params[index].values or {}, function(value)
            return util.spelled(values, value) and value
        end)
        if not index or #kept == 0 then
            return nil
        end
        params[index] = { name = name, values = kept }
    end
    return setmetatable({ template = self.template, setting = self.setting, params = params,
        env = self.env, constraints = self.constraints }, Family)
end

---@param more string[]
---@return Family narrowed by these constraints
function Family:constrain(more)
    local narrowed = assert(self:narrow({}))
    narrowed.constraints = util.merge(self.constraints)
    util.append(narrowed.constraints, table.unpack(more))
    return narrowed
end

---Runs work on the space, and gives its errors the template's file and the constraint's line.
---@param work function
---@param ... any
---@return any
function Family:attempt(work, ...)
    local ok, result = pcall(work, ...)
    if not ok then
        local quoted = tostring(result):match("'(.-)'[: ]") or "params"
        util.fail("%s: %s", files.locate(self.template.path, quoted), result)
    end
    return result
end

---`isa` in a constraint is the vocabulary, so its name is kept out of the builder's sight.
---@return SpaceSpec
function Family:spec()
    return { prefix = "\0", env = self.env, constraints = self.constraints,
        params = table.move(self.params, 2, #self.params, 1, {}), guard = host.watched }
end

---@return SpaceListing
function Family:build()
    self.built = self.built or self:attempt(host.unwatched, space.build, self:spec())
    return self.built
end

---@param point Values
---@return string? constraint the first that the point breaks
function Family:violated(point)
    local values = util.merge(point)
    values.isa = nil
    return self:attempt(space.violated, self.constraints, self.env, values)
end

---The valid point with the fewest steps from `hint`, itself laid over the template's default.
---@param hint Values?
---@return Values? point
---@return string? constraint the one that leaves no point
function Family:nearest(hint)
    hint = util.merge(host.watched(util.resolve, self.template.default, self.setting), hint)
    local point, indexes = {}, {}
    for position, param in ipairs(self.params) do
        local wanted, best = hint[param.name], 1
        for index, value in ipairs(param.values) do
            local numeric = type(wanted) == "number" and type(value) == "number"
            if value == wanted
                or numeric and math.abs(value - wanted) < math.abs(param.values[best] - wanted) then
                best = index
            end
        end
        point[param.name], indexes[position] = param.values[best], best
    end
    if not self:violated(point) then
        return point
    end

    local near = self:attempt(host.unwatched, space.nearest, self:spec(),
        util.map(indexes, function(index, position)
            return position > 1 and index - 1 or nil
        end), NEAR_STEPS)
    local built = near and { points = near, count = 1 } or self:build()
    local width, least = #self.params, math.huge
    for first = 1, built.count * width, width do
        local row, steps = { built.points:byte(first, first + width - 1) }, 0
        for position, index in ipairs(row) do
            steps = steps + math.abs(index + 1 - indexes[position])
        end
        if steps < least then
            least = steps
            for position, param in ipairs(self.params) do
                point[param.name] = param.values[row[position] + 1]
            end
        end
    end
    return built.count > 0 and point or nil, built.emptied_by
end

---Says why no family has the wanted values.
---@param op Op
---@param all Family[]
---@param wanted table<string, Value[]>
local function explain(op, all, wanted)
    local offered = {}
    for _, family in ipairs(all) do
        for _, param in ipairs(family.params) do
            offered[param.name] = offered[param.name] or {}
            for _, value in ipairs(param.values) do
                if not util.find(offered[param.name], value) then
                    table.insert(offered[param.name], value)
                end
            end
        end
    end
    for _, name in ipairs(util.keys(wanted)) do
        if not offered[name] then
            util.usage("unknown parameter '%s'; here %s has template, %s", name, op.name,
                table.concat(util.keys(offered), ", "))
        end
        for _, value in ipairs(wanted[name]) do
            if not util.spelled(offered[name], value) then
                util.usage("%s=%s: here %s takes %s", name, value, name,
                    table.concat(offered[name], ", "))
            end
        end
    end
end

---The families with the wanted values, by template and then by vocabulary. It is an error to want
---what none has, and no error that the op has nothing for the device.
---@param op Op
---@param shape Values
---@param device Device
---@param wanted table<string, Value[]> `template` counts as a parameter
---@return Family[]
function families.select(op, shape, device, wanted)
    local templates, all = families.templates(op, device.backend), {}
    local names = wanted.template
    wanted = util.merge(wanted)
    wanted.template = nil
    for _, name in ipairs(names or {}) do
        if not util.spelled(util.names(templates), name) then
            util.usage("unknown template '%s'; here %s has %s", name, op.name,
                table.concat(util.names(templates), ", "))
        end
    end
    for _, template in ipairs(families.ranked(templates, shape, device)) do
        if not names or util.spelled(names, template.name) then
            local found = families.of(template, shape, device)
            table.move(found, 1, #found, #all + 1, all)
        end
    end
    local kept = util.map(all, function(family)
        return family:narrow(wanted)
    end)
    if #all > 0 then
        explain(op, all, wanted)
        if #kept == 0 then
            util.usage("no template of %s has all of %s with those values", op.name,
                table.concat(util.keys(wanted), ", "))
        end
    end
    return kept
end

return families
