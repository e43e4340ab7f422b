-- Expands an op's template text into a fragment, with the names that reach the op's call.
local expander = require "expander"
local host = require "host" --[[@as Host]]
local origins = require "origins"
local util = require "util"
local vocabularies = require "vocabularies"

local fragments = {}

---An OpenCL program that a fragment defines.
---@class Program
---@field name string
---@field text string
---@field options string what its launches pass to the compiler

---@generic T
---@param list T[]
---@param name string?
---@return T?, integer? index from 0, as in C
local function named(list, name)
    local index = util.find(util.names(list), name)
    return list[index], index and index - 1
end

---@param op Op
---@param name string?
---@return Field?, integer?
function fragments.field(op, name)
    return named(op.fields, name)
end

---@param op Op
---@param name string?
---@return Tensor?, integer?
function fragments.tensor(op, name)
    return named(op.tensors, name)
end

---@param scalar Scalar
---@return string? type in C, if it travels through tuned_pack_scalar
function fragments.packed_type(scalar)
    return scalar.type == "i64" and "int64_t" or scalar.type == "u64" and "uint64_t" or nil
end

---@param field Field
---@return boolean whether its choices are names, and not numbers
function fragments.is_named(field)
    return field.choices ~= nil and type(field.choices[1]) == "string"
end

---@param field Field
---@param fields Values
---@return boolean whether it is optional and has its default, so that nothing mentions it
function fragments.is_unspoken(field, fields)
    return field.optional == true and (fields[field.name] or field.default) == field.default
end

---A field's value as C has it: a number is itself, and a name is its index from 0.
---@param field Field
---@param value any
---@return integer? code none if the field cannot have that value
function fragments.code(field, value)
    local place = util.find(field.choices, value)
    if fragments.is_named(field) then
        return place and place - 1
    end
    return (place or not field.choices) and math.tointeger(value) or nil
end

---@param text string
---@return string literal a C string, free of trigraphs
function fragments.quote(text)
    local escaped = text:gsub('[\\"]', "\\%0"):gsub("%?%?", "?\\?"):gsub("%c", function(control)
        return control == "\n" and "\\n" or ("\\%03o"):format(control:byte())
    end)
    return '"' .. escaped .. '"'
end

---Defines a tuned_cl_program, with a string for each line as C limits the length of one.
---@param symbol fun(name: string): string
---@param name string
---@param text string
---@return string
local function program(symbol, name, text)
    local lines = {}
    for marked in (text .. "\n"):gmatch(".-\n") do
        local line = origins.strip(marked)
        for from = 1, #line, 4000 do
            lines[#lines + 1] = "    " .. fragments.quote(line:sub(from, from + 3999)) .. ","
                .. (from == 1 and origins.quoted_mark(marked) or "")
        end
    end
    local array = symbol(name .. "_lines")
    return ("static const char *const %s[] = {\n%s\n};\n"):format(array, table.concat(lines, "\n"))
        .. ("static const tuned_cl_program %s = {0x%su, %s, %d};"):format(
            symbol(name), host.sha256(origins.strip(text)):sub(1, 16), array, #lines)
end

---@param op Op
---@param kind "fields"|"tensors"|"scalars"
---@param member string of tuned_call
---@return fun(name: string, call?: string): string
local function accessor(op, kind, member)
    return function(name, call)
        local _, index = named(op[kind], name)
        if not index then
            error(("'%s' is not among the %s of %s"):format(name, kind, op.name), 2)
        end
        return ("%s->%s[%d]"):format(call or "call", member, index)
    end
end

---@param op Op
---@return table<string, any>
local function call_names(op)
    local names = {
        op = op,
        field = accessor(op, "fields", "shape"),
        tensor = accessor(op, "tensors", "tensors"),
    }

    function names.scalar(name, call)
        local slot = accessor(op, "scalars", "scalars")(name, call)
        local packed = fragments.packed_type(assert(named(op.scalars, name)))
        return packed and ("((%s)tuned_unpack_scalar(%s))"):format(packed, slot) or slot
    end

    ---Declares a constant for each field named.
    function names.fields(...)
        local parts = util.map({ ... }, function(name)
            return name .. " = " .. names.field(name)
        end)
        return "const int64_t " .. table.concat(parts, ", ") .. ";"
    end

    ---The C condition that a field has this choice.
    function names.is(name, choice)
        local field = fragments.field(op, name)
        local code = field and field.choices and fragments.code(field, choice)
        if not code then
            error(("%s has no choice %s=%s"):format(op.name, name, choice), 2)
        end
        return ("%s == %d"):format(names.field(name), code)
    end

    ---The members of a tuned_cl_arg for each variable named.
    function names.arguments(...)
        return table.concat(util.map({ ... }, function(variable)
            return ("{sizeof %s, &%s}"):format(variable, variable)
        end), ", ")
    end
    return names
end

---@param op Op
---@param source string from the op's folder
---@param prefix "TUNED_OP"|"TUNED_L"|"TUNED_V"
---@param values table<string, any> more names; `isa` is the name of a vocabulary
---@param layout_hash string? of the layout that a variant follows
---@return string text
---@return Program[] programs
function fragments.expand(op, source, prefix, values, layout_hash)
    local names, programs = util.merge(call_names(op), values), {}
    local vocabulary = values.isa and vocabularies.get(values.isa)
    local shared_name

    function names.symbol(name)
        return ("%s(%s)"):format(prefix, name)
    end

    ---Expands a file with the vocabulary's words, after the definitions of those that it used.
    local function expand(file, symbol, more)
        local scope, preamble = util.merge(names, more), nil
        if symbol then
            scope.isa, preamble = vocabularies.bind(vocabulary, symbol)
        end
        local text = expander.expand(op.name .. "/" .. file, scope)
        return (preamble and preamble() or "") .. text
    end

    ---Defines the tuned_cl_program `name` from a file of OpenCL C.
    function names.program(name, file, more, options)
        local text = expand(file, vocabulary and tostring, more)
        programs[#programs + 1] = { name = name, text = origins.strip(text) .. "\n",
            options = options or vocabulary and vocabulary.options or "" }
        return program(names.symbol, name, text)
    end

    ---Includes a file whose TUNED_S names are compiled once for all variants that have the same
    ---text of it and the same layout.
    function names.include_once(file, more)
        assert(not shared_name, "a fragment has one include_once")
        local text = expand(file, vocabulary and vocabulary.backend == "simd"
            and function(name) return ("TUNED_S(%s)"):format(name) end, more)
        local hash = host.sha256((layout_hash or "") .. origins.strip(text)):sub(1, 12)
        shared_name = ("tuned_once_%s_%%1"):format(hash)
        return ("#ifndef TUNED_ONCE_%s\n#define TUNED_ONCE_%s\n%s\n#endif"):format(hash, hash, text)
    end

    -- An OpenCL vocabulary lends the host's text its facts; its words are for the programs.
    names.isa = vocabulary
    local text = expand(source, vocabulary and vocabulary.backend == "simd" and names.symbol)
    text = shared_name and text:gsub("TUNED_S%(([%w_]+)%)", shared_name) or text
    return text .. "\n", programs
end

return fragments
