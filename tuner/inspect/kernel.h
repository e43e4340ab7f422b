/* Machine code as a compiler made it, and its loops. Nothing here knows an instruction set. */
#ifndef TUNER_INSPECT_KERNEL_H
#define TUNER_INSPECT_KERNEL_H

#include <glib.h>

enum { NO_TARGET = -1, UNKNOWN_COUNT = -1 };

/* In a loop with dot products, the float products only apply scales. */
typedef enum { PRODUCT_NONE, PRODUCT_FLOAT, PRODUCT_DOT } ProductKind;

/* The arithmetic pipes of a Mali. */
typedef enum { PIPE_NONE, PIPE_FMA, PIPE_SFU, PIPE_CVT, PIPE_COUNT } Pipe;

typedef struct {
    char *text;
    int target;    /* the index of the instruction that it may branch to, or NO_TARGET */
    gboolean ends; /* the next instruction never follows it */
    ProductKind product;
    int load_bytes; /* 0 unless it is a load */
    Pipe pipe;
} Instruction;

typedef struct {
    GPtrArray *body; /* const Instruction *, in the order of the code */
    ProductKind kind;
    int products, loads, load_bytes;
    int pipes[PIPE_COUNT];
    double cycles; /* for one pass, as the inspector estimates them; or 0 */
    double share;  /* of the multiplier's peak that its products use; known with `cycles` */
} Loop;

/* An OpenCL kernel or a C function. */
typedef struct {
    char *name;
    GArray *code;                 /* Instruction */
    int registers, spills, fills; /* or UNKNOWN_COUNT */
    GPtrArray *loops;             /* Loop *, the hottest first */
} Kernel;

Kernel *kernel_new(const char *name);
void kernel_free(Kernel *kernel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kernel, kernel_free)

/* Lists the innermost loops with dot products and then those with float products, each kind with
 * the most first. A kernel with neither gets its innermost loops that load, the most bytes first.
 */
void kernel_find_loops(Kernel *kernel);

/* Orders pointers to Loop *, the hottest first. */
int loop_compare(const void *a, const void *b);

/* How many loads have each width, the widest first: "4x16 1x2". NULL without loads. */
char *loop_load_widths(const Loop *loop);

#endif
