#include "tuner/inspect/arm64.h"

#include "runtime/machine/json.h"
#include "tuner/terminal/cli.h"

#include <stdlib.h>

enum { INSTRUCTION_BYTES = 4 };

#define IS_ONE_OF(word, ...) g_strv_contains((const char *const[]){__VA_ARGS__, NULL}, word)

/* The bytes of a register such as q0 or w1, or of an element such as the s of v0.4s. */
static int bytes_of(int letter) {
    return letter == 'q'                    ? 16
           : letter == 'x' || letter == 'd' ? 8
           : letter == 'h'                  ? 2
           : letter == 'b'                  ? 1
                                            : 4;
}

/* ld1 { v0.16b, v1.16b } fills whole vectors, but ld1r and ld1 { v0.s }[1] read an element each. */
static int list_bytes(const char *operation, const char *list) {
    int bytes = 0;
    for (const char *dot = list; *dot && *dot != '}'; dot++) {
        if (*dot != '.')
            continue;
        char *element;
        const int lanes = (int)strtol(dot + 1, &element, 10);
        bytes += bytes_of(*element) * (g_str_has_suffix(operation, "r") ? 1 : MAX(lanes, 1));
    }
    return bytes;
}

static int load_bytes(const char *operation, const char *operands) {
    if (!g_str_has_prefix(operation, "ld"))
        return 0;
    if (*operands == '{')
        return list_bytes(operation, operands);
    const char last = operation[strlen(operation) - 1];
    const gboolean is_pair = g_str_has_prefix(operation, "ldp") || g_str_equal(operation, "ldnp");
    return bytes_of(strchr("bhw", last) ? last : *operands) * (is_pair ? 2 : 1);
}

/* `text` is such as "b.ne\t0x6f0 <run+0x30>", and `start` is the function's address. */
static void add_instruction(Kernel *function, guint64 start, const char *text) {
    g_autofree char *operation = g_strndup(text, strcspn(text, " \t"));
    char *plain = g_strchomp(g_strdelimit(g_strndup(text, strcspn(text, "</")), "\t", ' '));
    const char *operands = plain + MIN(strlen(operation) + 1, strlen(plain));
    const char *address = g_strrstr(operands, "0x");
    const gboolean branches = g_str_has_prefix(operation, "b.") ||
                              IS_ONE_OF(operation, "b", "cbz", "cbnz", "tbz", "tbnz");
    const guint64 target = address ? g_ascii_strtoull(address, NULL, 16) : 0;
    const Instruction instruction = {.text = plain,
                                     .target = branches && address && target >= start
                                                   ? (int)((target - start) / INSTRUCTION_BYTES)
                                                   : NO_TARGET,
                                     .ends = IS_ONE_OF(operation, "b", "br", "ret"),
                                     .product = IS_ONE_OF(operation, "sdot", "udot") ? PRODUCT_DOT
                                                : g_str_equal(operation, "fmla") && *operands == 'v'
                                                    ? PRODUCT_FLOAT
                                                    : PRODUCT_NONE,
                                     .load_bytes = load_bytes(operation, operands)};
    g_array_append_val(function->code, instruction);
}

static const Loop *hottest(const GPtrArray *functions, guint index) {
    return ((Kernel *)functions->pdata[index])->loops->pdata[0];
}

static int compare_functions(const void *a, const void *b) {
    return loop_compare((*(Kernel *const *)a)->loops->pdata, (*(Kernel *const *)b)->loops->pdata);
}

static void keep_hot(GPtrArray *functions) {
    for (guint i = functions->len; i-- > 0;) {
        Kernel *function = functions->pdata[i];
        kernel_find_loops(function);
        if (function->loops->len == 0)
            g_ptr_array_remove_index(functions, i);
    }
    g_ptr_array_sort(functions, compare_functions);
    while (functions->len && hottest(functions, 0)->products &&
           !hottest(functions, functions->len - 1)->products)
        g_ptr_array_remove_index(functions, functions->len - 1);
}

GPtrArray *arm64_read(const char *listing) {
    GPtrArray *functions = g_ptr_array_new_with_free_func((GDestroyNotify)kernel_free);
    g_auto(GStrv) lines = g_strsplit(listing, "\n", -1);
    Kernel *function = NULL;
    guint64 start = 0;
    for (char **line = lines; *line; line++) {
        char *rest;
        const guint64 address = g_ascii_strtoull(*line, &rest, 16);
        if (rest != *line && g_str_has_prefix(rest, " <")) {
            g_autofree char *name = g_strndup(rest + 2, strcspn(rest + 2, ">"));
            g_ptr_array_add(functions, function = kernel_new(name));
            start = address;
        } else if (rest != *line && *rest == ':' && function) {
            add_instruction(function, start, g_strchug(rest + 1));
        }
    }
    keep_hot(functions);
    return functions;
}

static GPtrArray *list_loops(const GPtrArray *functions) {
    GPtrArray *loops = g_ptr_array_new();
    for (guint i = 0; i < functions->len; i++)
        g_ptr_array_extend(loops, ((Kernel *)functions->pdata[i])->loops, NULL, NULL);
    return loops;
}

char *arm64_regions(const GPtrArray *functions) {
    g_autoptr(GPtrArray) loops = list_loops(functions);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < loops->len; i++) {
        const GPtrArray *body = ((Loop *)loops->pdata[i])->body;
        g_string_append(text, "# LLVM-MCA-BEGIN\n");
        for (guint at = 0; at < body->len; at++)
            g_string_append_printf(text, "%s\n", ((Instruction *)body->pdata[at])->text);
        g_string_append(text, "# LLVM-MCA-END\n");
    }
    return g_string_free(text, FALSE);
}

gboolean arm64_read_cycles(GPtrArray *functions, const char *report, double products_per_cycle,
                           GError **error) {
    g_autoptr(GPtrArray) loops = list_loops(functions);
    json_auto_t *root = json_loads(report, JSON_ALLOW_NUL, NULL);
    const json_t *regions = json_object_get(root, "CodeRegions");
    for (guint i = 0; i < loops->len; i++) {
        Loop *loop = loops->pdata[i];
        const json_t *summary = json_object_get(json_array_get(regions, i), "SummaryView");
        const double cycles = member_number(summary, "TotalCycles");
        const double passes = member_number(summary, "Iterations");
        if (json_array_size(regions) != loops->len || cycles <= 0 || passes <= 0)
            return cli_failure(error, "llvm-mca did not give the cycles of all %u loops",
                               loops->len);
        loop->cycles = cycles / passes;
        loop->share = loop->products / (products_per_cycle * loop->cycles);
    }
    return TRUE;
}
