return require("files").load("gemm_prepared/uploaded.lua").template("direct", "true")
