// How the items of a work-group share a tile.
R"(
// Where the i-th of an item's vectors lies across the tile.
#define PLACE(i, item, items, own, strided) ((strided) ? (i) * (items) + (item) : (item) * (own) + (i))
#define PLACE_M(i) PLACE(i, (int)get_local_id(0), ITEMS_M, OWN_M, STRIDED_M)
#define PLACE_N(i) PLACE(i, (int)get_local_id(1), ITEMS_N, OWN_N, STRIDED_N)

// Copies TILE_K rows of `row` vectors, with the work-group arranged in rows of `loaders`.
#define STAGE(tile, from, stride, row, loaders, strided)                                   \
    do {                                                                                   \
        const int item = get_local_id(1) * ITEMS_M + get_local_id(0);                      \
        _Pragma("unroll") for (int l = 0; l < TILE_K; l += ITEMS / loaders) {              \
            _Pragma("unroll") for (int i = 0; i < row / loaders; i++) {                    \
                const int line = l + item / loaders;                                       \
                const int at = PLACE(i, item % loaders, loaders, row / loaders, strided);  \
                tile[line * row + at] = from[line * stride + at];                          \
            }                                                                              \
        }                                                                                  \
    } while (0)
)"
