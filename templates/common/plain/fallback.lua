-- The reference function as a template, which serves the calls that nothing verified does.
return {
    ---@param op Op
    ---@return Template
    template = function(op)
        return {
            backend = "simd",
            source = "../plain/fallback.c.in",
            title = op.reference,
            suits = function(setting)
                return setting.isa.name == "scalar"
            end,
            layout = op.prepared and function()
                return "../plain/copies"
            end or nil,
        }
    end,
}
