---@meta
-- What the files under templates/ return, and what C provides. Editors read this; `tune` does not.

---@alias Value integer|number|string
---@alias Values table<string, Value> a shape's fields or a variant's parameters
---@alias Device table<string, any> a device's facts
---@alias Backend "simd"|"opencl"

---@class Host
---@field built_in string the root of the files inside the binary
---@field read fun(path: string): string?
---@field list fun(path: string): string[]
---@field sha256 fun(text: string): string
---@field unwatched fun(work: function, ...): any runs without the guard against endless loops

---@class Field
---@field name string
---@field default? Value a choice defaults to its first
---@field choices? Value[] without these the field is a size
---@field min? integer 0 if not given
---@field max? integer
---@field from? string C that reads it off the tensors, in which `a[1]` is axis 1 of tensor `a`
---@field prepare? boolean known at prepare; implied for the sizes of a prepared tensor
---@field argument? boolean set on loading: the caller passes it

---@class Tensor
---@field name string
---@field role "prepare"|"in"|"out"|"inout"
---@field type string f32, f64, i64, u8, or a field whose choices are such names
---@field dims string[] C expressions over the fields
---@field flat? boolean any rank will do: only the number of elements counts
---@field read_if? string a C condition; where it fails, an in-out tensor is only written
---@field in_place? table<string, string> the inputs that it may be, each with a C condition

---@class Scalar
---@field name string
---@field default number

---@class Requirement
---@field holds string a C condition over the fields
---@field message string

---@class Op
---@field name? string set on loading: the folder's
---@field summary string
---@field fields Field[]
---@field tensors Tensor[]
---@field scalars? Scalar[]
---@field requires? Requirement[]
---@field flops fun(shape: table<string, any>): number
---@field bytes fun(shape: table<string, any>): number the least that a call reads and writes
---@field shapes? string[] tuned when none is given; else the fields' defaults
---@field probe Values the sizes of a small problem
---@field edges? Values[]|fun(shape: table<string, any>): Values[] sizes over the probe's; `pattern`
---@field defaults? table<Backend, string|string[]> the first that suits is the untuned template
---@field residence? "host"|"device"
---@field cache? "hot"|"cold"
---@field stem? string names its header functions in place of the folder's name
---@field gguf? fun(type: string, rows: integer, cols: integer): string? its shape for a matrix
---@field declarations? string more text for the header
---@field definitions? string
---@field prepared? boolean set on loading

---What a template's functions and constraints see.
---@class Setting
---@field isa Vocabulary
---@field device Device
---@field shape table<string, any>

---@class Template
---@field name? string set on loading: the file's
---@field backend? Backend set on loading: the folder's
---@field op? Op set on loading
---@field source? string its text, from the op's folder; else BACKEND/NAME.c.in
---@field needs? string[] capabilities that the vocabulary must have
---@field uses? string[] capabilities that it gains from where they exist
---@field arithmetic? "int8" the peak that its rate is held against, if not floating point
---@field specialise? string[] the choice fields that its text depends on
---@field suits? fun(setting: Setting): boolean
---@field params? table<string, Value[]>|fun(setting: Setting): table<string, Value[]>
---@field constraints? string[] Lua over the parameters, the setting and the helpers
---@field default? Values|fun(setting: Setting): Values moved to the nearest valid point
---@field starts? Values[]|fun(setting: Setting): Values[] more points to try early
---@field landmarks? table<string, Values> points to report the gain over
---@field layout? fun(values: table<string, any>): string, table? layouts/NAME.c.in and its values
---@field helpers? table<string, any> more names for its text and constraints

---@class Vocabulary
---@field name? string set on loading: the file's
---@field extends? string the vocabulary that it adds to
---@field backend? Backend
---@field rank integer the highest that the device can run is used
---@field arch? string
---@field features? string[] CPU features or OpenCL extensions
---@field suits? fun(device: Device): boolean
---@field capabilities? table<string, boolean>
---@field improves? string[] set on loading: the capabilities that it names itself
---@field preamble? string text before any that uses it
---@field [string] any facts, and groups of words
