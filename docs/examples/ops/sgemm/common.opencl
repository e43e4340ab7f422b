// Types and defaults for the product. Like the other parts, this is a C++ raw string, so that a
// library can #include it where it needs the kernel's text.
R"(
// A work-group works out TILE_M x TILE_N results, and takes TILE_K terms of each at a time.
#ifndef TILE_M
#define TILE_M 32
#define TILE_N 32
#define TILE_K 16
#define ITEMS_M 8   // the work-group's shape
#define ITEMS_N 8
#define LOADERS_A 8 // its width while it copies a tile to local memory
#define LOADERS_B 8
#define WIDTH_M 1   // floats in a vector
#define WIDTH_N 1
#define STRIDED_M 0 // whether an item's vectors lie apart, so that neighbours read neighbours
#define STRIDED_N 0
#define STAGE_A 0   // whether the tile goes through local memory
#define STAGE_B 0
#define UNROLL 2
#endif

#define ITEMS (ITEMS_M * ITEMS_N)
#define ROW_M (TILE_M / WIDTH_M) // vectors across a tile
#define ROW_N (TILE_N / WIDTH_N)
#define OWN_M (ROW_M / ITEMS_M) // those of one item
#define OWN_N (ROW_N / ITEMS_N)

typedef float float1;
#define PASTE(a, b) a##b
#define FLOATS(width) PASTE(float, width)
typedef FLOATS(WIDTH_M) vector_m;
typedef FLOATS(WIDTH_N) vector_n;

typedef union {
    vector_n all;
    float lane[WIDTH_N];
} lanes_n;
)"
