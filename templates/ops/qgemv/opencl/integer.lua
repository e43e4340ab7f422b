-- The activations are rounded to int8: one plane for act=q8, three for act=f32.
return require("files").load("qgemv/shared/lanes.lua").template(true)
