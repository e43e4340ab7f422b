-- NVIDIA's OpenCL takes inline PTX. The int8 tensor core shape used here came with Ampere.
local mma = require("files").load("isa/shared/mma.lua")

---Through L1, and with the rest of 256 bytes fetched to L2: both were faster for short rows.
---@param bytes integer
---@return {signature: string, body: string}
local function copy(bytes)
    return { signature = "void @(local void *to, global const void *from, bool exists)", body = ([[
    asm volatile("{ .reg .pred zeros; setp.eq.s32 zeros, %%2, 0;"
                 "cp.async.ca.shared.global.L2::256B [%%0], [%%1], %d, zeros; }"
                 : : "r"((uint)(size_t)to), "l"(from), "r"((int)exists) : "memory");]]
    ):format(bytes) }
end

---@type Vocabulary
return {
    extends = "portable",
    rank = 30,
    features = { "cl_nv_device_attribute_query" },
    suits = function(device)
        return (device.compute_capability or 0) >= 80
    end,
    capabilities = { dot_i8 = true, mma_i8 = true, mma_bf16 = true, shuffle = true,
        prefetch = true, async_copy = true },
    i8 = {
        dot = { signature = "int @(int sum, uint a, uint b)", body = [[
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;]] },
        mma = mma.word("m16n8k32.row.col.s32.s8.s8.s32", "int", "uint4", "uint2"),
        half_mma = mma.word("m16n8k16.row.col.s32.s8.s8.s32", "int", "uint2", "uint"),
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
    bf16 = {
        round = { signature = "uint @(float2 pair)", body = [[
    uint bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(pair.y), "f"(pair.x));
    return bits;]] },
        mma = mma.word("m16n8k16.row.col.f32.bf16.bf16.f32", "float", "uint4", "uint2"),
    },
    memory = {
        prefetch = { signature = "void @(global const void *line)", body = [[
    asm volatile("prefetch.global.L2 [%0];" : : "l"(line));]] },
        copy4 = copy(4),
        copy8 = copy(8),
        copy16 = copy(16),
        commit = { signature = "void @(void)",
            body = '    asm volatile("cp.async.commit_group;" : : : "memory");' },
        await = 'asm volatile("cp.async.wait_group $1;" : : : "memory")',
    },
    subgroup = {
        size = 32,
        shuffle_xor = { signature = "uint @(uint value, uint mask)", body = [[
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(value) : "r"(mask));
    return value;]] },
    },
}
