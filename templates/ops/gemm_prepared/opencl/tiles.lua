return require("files").load("gemm_prepared/uploaded.lua").template("tiles",
    "packed == 1 and tile_cols * block_cols <= strip_cols"
        .. " and (staged == 0 or tile_cols * block_cols == strip_cols)")
