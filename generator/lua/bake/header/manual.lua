-- The comment that a header opens with: how to use it, and what was measured where.
local plan = require "plan"
local text = require "header.text"
local util = require "util"

local manual = {}

local MAX_ROWS = 30

local USE = [[
Kernels for %s, written by `tune bake`. Do not edit: tune and bake again.

USE
  Include this file wherever you need it. In one C or C++ file, first define
  TUNED_IMPLEMENTATION. Build that file with -O2 and without -ffast-math; it needs no -m flags.
  Link with -lm -pthread. An OpenCL library is loaded only when a device is wanted.
  To build on N cores, compile that file N times, with -DTUNED_PARTS=N -DTUNED_PART=0 to N - 1.

      tuned_ctx *ctx;
      if (tuned_open(&ctx, NULL) != TUNED_OK)
          puts(tuned_reason(NULL));
      tuned_tensor x = tuned_matrix(data, TUNED_F32, rows, cols);    // borrows `data`
      ...                                    // the ops are declared after the tensors, below
      tuned_close(ctx);

  Calls return TUNED_OK or a status for tuned_strerror, and tuned_reason(ctx) has the details.
  Nothing here prints or exits. A call with outputs on the host has finished when it returns.
  Others are ordered on the device's queue, and tuned_finish waits for them.

  Threads may call on one context and its handles at once, and each has its own reason.

DISPATCH
  A rule over the sizes, fitted to the times below, gives a call its variant, on whichever of the
  processor and the device measured faster. Calls of other kinds get an untuned default. A device
  that fails gives way to the processor, unless a target is forced with tuned_options.target or
  $TUNED_TARGET. tuned_last_variant(ctx) names what ran.

MEASURED]]

---@param milliseconds number
---@return string
local function time(milliseconds)
    if milliseconds >= 999.5 then
        return ("%.2f s"):format(milliseconds / 1000)
    end
    return milliseconds < 0.9995 and ("%.3g us"):format(milliseconds * 1000)
        or ("%.3g ms"):format(milliseconds)
end

---@param lines string[]
---@param target PlannedTarget
local function introduce(lines, target)
    local row = target.row --[[@as Winner]]
    local detail = plan.is_device(target) and "driver " .. row.driver
        or ("%s, threads: %d"):format(target.device.arch, row.threads)
    lines[#lines + 1] = text.plain(("  %s: %s (%s)"):format(target.name, row.device, detail))
    lines[#lines + 1] = text.plain(("    timed with %s %s"):format(row.compiler, row.flags))
end

---@param contents Plan
---@param target PlannedTarget
---@return string[][]
local function rows_of(contents, target)
    local rows = { { "op", "shape", "time", "gain", "variant" } }
    for _, planned in ipairs(contents.ops) do
        local points = util.map(planned.points, function(point)
            return point.target == target and point.region and point or nil
        end)
        for _, point in ipairs(table.move(points, 1, MAX_ROWS, 1, {})) do
            local winner, option = point.winner, point.region.options[1]
            local own = point.times[option.hash]
            local gain = own and winner.default_ms and winner.default_ms / own.time_ms
            rows[#rows + 1] = { winner.op, winner.shape, own and time(own.measured_ms) or "-",
                gain and ("%.2fx"):format(gain) or "-",
                plan.label(option.entry):sub(#target.name + 2) }
        end
        rows[#rows + 1] = #points > MAX_ROWS
            and { planned.op.name, ("and %d more"):format(#points - MAX_ROWS) } or nil
    end
    return rows
end

---@param lines string[]
---@param rows string[][]
local function tabulate(lines, rows)
    local widths = {}
    for _, row in ipairs(rows) do
        for column, cell in ipairs(row) do
            widths[column] = math.max(widths[column] or 0, #cell)
        end
    end
    for _, row in ipairs(rows) do
        lines[#lines + 1] = text.plain("    " .. table.concat(util.map(row, function(cell, column)
            return cell .. (" "):rep(widths[column] - #cell)
        end), "  "))
    end
end

---@param contents Plan
---@return string
function manual.write(contents)
    local names = util.map(contents.ops, function(planned)
        return planned.op.name
    end)
    local lines = { USE:format(table.concat(names, ", ")) }
    for _, target in ipairs(contents.targets) do
        if target.row then
            introduce(lines, target)
            tabulate(lines, rows_of(contents, target))
            lines[#lines + 1] = ""
        end
    end
    lines[#lines + 1] = "  Gains are over the default. Defaults, which serve every other case, are "
        .. "marked (untuned).\n  A winner whose template has changed since its time was taken is "
        .. "marked (not timed again)."
    return text.comment(table.concat(lines, "\n"))
end

return manual
