-- NVIDIA's OpenCL takes inline PTX. dp4a came with compute capability 6.1.

---@type Vocabulary
return {
    extends = "portable",
    rank = 29,
    features = { "cl_nv_device_attribute_query" },
    suits = function(device)
        return (device.compute_capability or 0) >= 61
    end,
    capabilities = { dot_i8 = true, shuffle = true, prefetch = true, device_fence = true },
    i8 = {
        dot = { signature = "int @(int sum, uint a, uint b)", body = [[
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;]] },
    },
    bits = {
        -- prmt picks from eight bytes by each of four nibbles. Both shifts share all but the last.
        lookup_nibbles = {
            signature = "uint @(uint word, uint shift, uint a, uint b, uint c, uint d)", body = [[
    const uint places = word & 0x77777777u, sides = (word >> 1 & 0x44444444u) | 0x32103210u;
    uint found[2];
    for (int i = 0; i < 2; i++)
        asm("{ .reg .b32 low, high; prmt.b32 low, %1, %2, %5; prmt.b32 high, %3, %4, %5;"
            "prmt.b32 %0, low, high, %6; }" : "=r"(found[i])
            : "r"(a), "r"(b), "r"(c), "r"(d), "r"(places >> 16 * i), "r"(sides >> 16 * i));
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(word)
        : "r"(found[0]), "r"(found[1]), "r"(shift ? 0x7531u : 0x6420u));
    return word;]] },
    },
    memory = {
        prefetch = { signature = "void @(global const void *line)", body = [[
    asm volatile("prefetch.global.L2 [%0];" : : "l"(line));]] },
        fence = { signature = "void @(void)",
            body = '    asm volatile("membar.gl;" : : : "memory");' },
    },
    subgroup = {
        size = 32,
        shuffle_xor = { signature = "uint @(uint value, uint mask)", body = [[
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(value) : "r"(mask));
    return value;]] },
    },
}
