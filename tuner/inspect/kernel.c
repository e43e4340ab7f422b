#include "tuner/inspect/kernel.h"

static void instruction_clear(void *instruction) {
    g_free(((Instruction *)instruction)->text);
}

static void loop_free(void *data) {
    Loop *loop = data;
    g_ptr_array_unref(loop->body);
    g_free(loop);
}

Kernel *kernel_new(const char *name) {
    const Kernel kernel = {.name = g_strdup(name),
                           .code = g_array_new(FALSE, FALSE, sizeof(Instruction)),
                           .registers = UNKNOWN_COUNT,
                           .spills = UNKNOWN_COUNT,
                           .fills = UNKNOWN_COUNT,
                           .loops = g_ptr_array_new_with_free_func(loop_free)};
    g_array_set_clear_func(kernel.code, instruction_clear);
    return g_memdup2(&kernel, sizeof kernel);
}

void kernel_free(Kernel *kernel) {
    g_free(kernel->name);
    g_array_unref(kernel->code);
    g_ptr_array_unref(kernel->loops);
    g_free(kernel);
}

/* An instruction in the graph of control flow. A branch backwards need not close a loop, as
 * compilers move rare blocks to the end, so loops are found by a depth-first walk. */
typedef struct {
    int entered, left; /* the walk's times, from 1 */
    int followed;      /* how many of its two ways on the walk has tried */
    GSList *sources;   /* the indexes of those that lead to it */
    gboolean is_header;
} Node;

static int successor(const GArray *code, int index, int way) {
    const Instruction *instruction = &g_array_index(code, Instruction, index);
    const int next = way ? instruction->target : instruction->ends ? NO_TARGET : index + 1;
    return next >= 0 && next < (int)code->len ? next : NO_TARGET;
}

static void walk(const GArray *code, Node *nodes, int start, int *time) {
    GSList *path = g_slist_prepend(NULL, GINT_TO_POINTER(start));
    nodes[start].entered = ++*time;
    while (path) {
        const int index = GPOINTER_TO_INT(path->data);
        if (nodes[index].followed == 2) {
            nodes[index].left = ++*time;
            path = g_slist_delete_link(path, path);
            continue;
        }
        const int next = successor(code, index, nodes[index].followed++);
        if (next == NO_TARGET)
            continue;
        nodes[next].sources = g_slist_prepend(nodes[next].sources, GINT_TO_POINTER(index));
        if (!nodes[next].entered) {
            nodes[next].entered = ++*time;
            path = g_slist_prepend(path, GINT_TO_POINTER(next));
        } else if (!nodes[next].left) {
            nodes[next].is_header = TRUE;
        }
    }
}

/* The instructions that the walk reached through the header, and that lead back to it. */
static Loop *loop_at(const GArray *code, const Node *nodes, int header) {
    g_autofree gboolean *inside = g_new0(gboolean, code->len);
    GSList *pending = g_slist_copy(nodes[header].sources);
    while (pending) {
        const int index = GPOINTER_TO_INT(pending->data);
        pending = g_slist_delete_link(pending, pending);
        if (inside[index] || nodes[index].entered < nodes[header].entered ||
            nodes[index].left > nodes[header].left)
            continue;
        inside[index] = TRUE;
        pending = g_slist_concat(g_slist_copy(nodes[index].sources), pending);
    }
    Loop *loop = g_new0(Loop, 1);
    loop->body = g_ptr_array_new();
    for (guint i = 0; i < code->len; i++)
        if (inside[i])
            g_ptr_array_add(loop->body, &g_array_index(code, Instruction, i));
    return loop;
}

static void add_loops(const GArray *code, GPtrArray *loops) {
    g_autofree Node *nodes = g_new0(Node, code->len);
    int time = 0;
    /* Only a jump table leads to what the first walk misses. */
    for (guint i = 0; i < code->len; i++)
        if (!nodes[i].entered)
            walk(code, nodes, (int)i, &time);
    for (guint i = 0; i < code->len; i++)
        if (nodes[i].is_header)
            g_ptr_array_add(loops, loop_at(code, nodes, (int)i));
    for (guint i = 0; i < code->len; i++)
        g_slist_free(nodes[i].sources);
}

static void count(Loop *loop) {
    for (guint i = 0; i < loop->body->len; i++)
        loop->kind = MAX(loop->kind, ((Instruction *)loop->body->pdata[i])->product);
    for (guint i = 0; i < loop->body->len; i++) {
        const Instruction *instruction = loop->body->pdata[i];
        loop->products += loop->kind != PRODUCT_NONE && instruction->product == loop->kind;
        loop->loads += instruction->load_bytes > 0;
        loop->load_bytes += instruction->load_bytes;
        loop->pipes[instruction->pipe]++;
    }
}

/* Two loops are either apart or one within the other. */
static gboolean encloses_its_kind(const Loop *loop, const GPtrArray *loops) {
    for (guint i = 0; i < loops->len; i++) {
        const Loop *other = loops->pdata[i];
        if (other->kind == loop->kind && other->body->len < loop->body->len &&
            g_ptr_array_find(loop->body, other->body->pdata[0], NULL))
            return TRUE;
    }
    return FALSE;
}

int loop_compare(const void *a, const void *b) {
    const Loop *first = *(Loop *const *)a, *second = *(Loop *const *)b;
    if (first->kind != second->kind)
        return (int)second->kind - (int)first->kind;
    if (first->products != second->products)
        return second->products - first->products;
    if (!first->products && first->load_bytes != second->load_bytes)
        return second->load_bytes - first->load_bytes;
    /* Of two that do the same work, the longer is the one for edges. */
    return (int)first->body->len - (int)second->body->len;
}

void kernel_find_loops(Kernel *kernel) {
    GPtrArray *loops = kernel->loops;
    add_loops(kernel->code, loops);
    gboolean has_products = FALSE;
    for (guint i = 0; i < loops->len; i++) {
        Loop *loop = loops->pdata[i];
        count(loop);
        has_products |= loop->products > 0;
    }
    for (guint i = loops->len; i-- > 0;) {
        const Loop *loop = loops->pdata[i];
        if (!(has_products ? loop->products : loop->loads))
            g_ptr_array_remove_index(loops, i);
    }
    /* A loop that encloses another also encloses an innermost one, and those stay. */
    for (guint i = loops->len; i-- > 0;)
        if (encloses_its_kind(loops->pdata[i], loops))
            g_ptr_array_remove_index(loops, i);
    g_ptr_array_sort(loops, loop_compare);
}

char *loop_load_widths(const Loop *loop) {
    enum { WIDEST = 64 };
    int loads[WIDEST + 1] = {0};
    for (guint i = 0; i < loop->body->len; i++)
        loads[CLAMP(((Instruction *)loop->body->pdata[i])->load_bytes, 0, WIDEST)]++;
    GString *text = g_string_new(NULL);
    for (int bytes = WIDEST; bytes > 0; bytes--)
        if (loads[bytes])
            g_string_append_printf(text, "%s%dx%d", text->len ? " " : "", loads[bytes], bytes);
    return g_string_free(text, text->len == 0);
}
