-- The int8 tensor core shape used here, and asynchronous copies, came with Ampere.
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
    extends = "ptx61",
    rank = 30,
    features = { "cl_nv_device_attribute_query" },
    suits = function(device)
        return (device.compute_capability or 0) >= 80
    end,
    capabilities = { dot_i8 = true, mma_i8 = true, mma_bf16 = true, shuffle = true,
        prefetch = true, device_fence = true, async_copy = true },
    i8 = {
        mma = mma.word("m16n8k32.row.col.s32.s8.s8.s32", "int", "uint4", "uint2"),
        half_mma = mma.word("m16n8k16.row.col.s32.s8.s8.s32", "int", "uint2", "uint"),
    },
    bf16 = {
        round = { signature = "uint @(float2 pair)", body = [[
    uint bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(pair.y), "f"(pair.x));
    return bits;]] },
        mma = mma.word("m16n8k16.row.col.f32.bf16.bf16.f32", "float", "uint4", "uint2"),
    },
    memory = {
        copy4 = copy(4),
        copy8 = copy(8),
        copy16 = copy(16),
        commit = { signature = "void @(void)",
            body = '    asm volatile("cp.async.commit_group;" : : : "memory");' },
        await = 'asm volatile("cp.async.wait_group $1;" : : : "memory")',
    },
}
