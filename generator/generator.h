/* The generator: ops, shapes, spaces and variants, made by Lua from the files in templates/. */
#ifndef GENERATOR_GENERATOR_H
#define GENERATOR_GENERATOR_H

#include <glib.h>
#include <jansson.h>

/* Errors in a user's words (an unknown op, field or parameter, a bad size) are G_OPTION_ERRORs. */
#define GENERATOR_ERROR (generator_error_quark())
GQuark generator_error_quark(void);

typedef struct Generator Generator;

/* Loads the built-in templates, then those under each of `folders` (null-terminated, or NULL). */
Generator *generator_new(char *const *folders, GError **error);
void generator_free(Generator *generator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Generator, generator_free)

/* Calls `function` of a Lua module with the elements of the array `arguments`, which
 * it takes over. A nil result is JSON null, and an empty table an empty array. */
json_t *generator_call(Generator *generator, const char *module, const char *function,
                       json_t *arguments, GError **error);

/* ---- Ops: owned by the generator ---- */

enum { SHAPE_MAX_FIELDS = 16, SHAPE_MAX_TENSORS = 24 };

typedef struct {
    const char *name;
    json_t *default_value;
    json_t *choices;      /* their names, or NULL for a size */
    gboolean is_argument; /* the caller passes it; the other fields are read off the tensors */
    gint64 least, most;   /* of a size: the range that users bring, else its default twice */
} OpField;

typedef struct {
    const char *name;
    const char *type; /* such as "f32", or the field that chooses it */
    gboolean is_input, is_output;
    gboolean is_flat; /* it takes any rank */
    const char *role;
    int read_if;            /* that scalar's place, from 1; or 0 */
    GBytes *input, *answer; /* its elements before and after a call, if op.lua has them in files */
    const char *optional;   /* the field that says whether it is given, or NULL */
} OpTensor;

typedef struct {
    const char *name;
    const char *summary;
    const char *contract;          /* fragment text: describe, validate and bind */
    const char *reference;         /* fragment text: fill and check; follows the contract */
    const char *located_reference; /* the same for the compiler, with #line for a user's files */
    const char *reference_hash; /* changes with the reference, its tolerance and the op's edges */
    gboolean prepared;          /* whether some tensor is given at prepare */
    gboolean is_index;          /* whether its rows can be added and removed */
    const char *residence; /* where OpenCL timing keeps tensors by default: "host" or "device" */
    const char *cache;     /* "hot", or "cold" when prepared data must not be timed in cache */
    int other_data; /* where the time depends on the data, the pattern of a second kind; or 0 */
    OpField fields[SHAPE_MAX_FIELDS];
    OpTensor tensors[SHAPE_MAX_TENSORS];
    size_t field_count, tensor_count;
    gboolean has_files; /* of inputs or answers */
    struct {
        json_t *fields, *tensors, *scalars;
    } json; /* as op.lua declares them, for `tune ops` */
} Op;

/* Reads the elements of a file that op.lua names. They must have `dims`, unless that is NULL. */
typedef GBytes *OpFileReader(const char *path, const OpTensor *tensor, const json_t *dims,
                             GError **error);

/* For every generator of the process, since the formats of files are not its business. */
void generator_read_files_with(OpFileReader *reader);

/* Every op (Op *), by name. */
GPtrArray *generator_ops(Generator *generator, GError **error);
const Op *generator_op(Generator *generator, const char *name, GError **error);

/* ---- Shapes: reference counted ---- */

typedef struct {
    const Op *op;
    char *text;                      /* canonical: every field, in the op's order */
    json_t *fields;                  /* {"n": 100000, "metric": "ip"} */
    gint64 values[SHAPE_MAX_FIELDS]; /* as in tuned_call */
    char *choices;                   /* the same text with its choices alone */
    char *signature;                 /* a hash of the op's contract for those choices */
    double flops;
    double bytes;
    /* The rest is 0 except in edge cases. */
    gboolean is_edge;              /* the op's contract may refuse it, and it is then skipped */
    gboolean is_tentative;         /* an edge on which only a wrong answer counts */
    int pattern;                   /* the kind of data, as in tuned_trial */
    int shares[SHAPE_MAX_TENSORS]; /* for each tensor, the input whose memory it is, from 1 */
} Shape;

Shape *shape_ref(Shape *shape);
void shape_unref(Shape *shape);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shape, shape_unref)

/* Parses "n=5000,dim=32"; omitted fields take their defaults. */
Shape *generator_shape(Generator *generator, const Op *op, const char *text, GError **error);

/* The same for the op with this name. */
Shape *generator_op_shape(Generator *generator, const char *name, const char *text, GError **error);

/* The shapes (Shape *) that the op is tuned on when none is given. */
GPtrArray *generator_default_shapes(Generator *generator, const Op *op, GError **error);

/* A small problem with the choices of `shape`, which the device's variants for it all take. */
Shape *generator_probe_shape(Generator *generator, const Shape *shape, json_t *device,
                             GError **error);

/* Edges (Shape *) have the choices of `shape`, and come in each way that the op allows in place.
 * These are the probe, tiny, ragged and empty problems, and awkward data. */
GPtrArray *generator_edge_shapes(Generator *generator, const Shape *shape, GError **error);

/* One shape (Shape *) for each combination of the op's choices, at its default sizes. */
GPtrArray *generator_choice_shapes(Generator *generator, const Op *op, GError **error);

/* ---- Ranges: reference counted ---- */

/* The multiples of `step` from `least` to `most`. All are 0 for a field that is no size. */
typedef struct {
    gint64 least, most, step;
} RangeSize;

/* The shapes of one combination of choices whose sizes lie in a box. */
typedef struct {
    char *text;
    Shape *least;
    RangeSize sizes[SHAPE_MAX_FIELDS];
    int combinations; /* of choices, in the text that it came from */
} Range;

Range *range_ref(Range *range);
void range_unref(Range *range);
gboolean range_holds(const Range *range, const Shape *shape);

/* Parses "n=1e4..1e7,k=10" into a Range * for each combination of choices. Omitted sizes have the
 * op's ranges, and omitted choices every value. */
GPtrArray *generator_ranges(Generator *generator, const Op *op, const char *text, GError **error);

/* ---- Variants: reference counted ---- */

typedef struct {
    char *op;
    char *template_name;
    char *backend;     /* "simd" or "opencl" */
    json_t *params;    /* every parameter, with "isa" naming the vocabulary */
    json_t *choices;   /* those that it is specialised on */
    json_t *multiples; /* {"n": 64} if it takes only such sizes */
    char *text;
    char *hash;        /* SHA-256 of the layout's text and its own */
    char *layout_name; /* this and the next two are NULL for an op without prepare */
    char *layout_text;
    char *layout_hash;
    char **layout_extras; /* the functions that it defines beside `prepare` and `release` */
    /* For the worker's compiler alone: `text` and `layout_text`, with #line for a user's files. */
    char *located;
    char *located_layout;
    char *arithmetic; /* "int8" when that is the peak to hold it against, else NULL */
    double traffic;   /* the share of the shape's bytes that it must move; 0 means all */
    char *arch;       /* "x86_64" or "aarch64", or NULL when it compiles anywhere */
    char **features;  /* the CPU features or OpenCL extensions that it needs */
} Variant;

Variant *variant_ref(Variant *variant);
void variant_unref(Variant *variant);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Variant, variant_unref)

/* The shape's edges, and sizes below, at and above one and several of the variant's tiles. */
GPtrArray *generator_tile_edges(Generator *generator, const Shape *shape, const Variant *variant,
                                GError **error);

/* Only the sizes around the shape's own that the variant takes. */
GPtrArray *generator_shape_edges(Generator *generator, const Shape *shape, const Variant *variant,
                                 GError **error);

/* Below, `device` is a device's facts (docs/reference/templates.md). */

Variant *generator_variant(Generator *generator, const Shape *shape, json_t *device,
                           const char *template_name, json_t *params, GError **error);

/* The untuned variant that the device gets for this shape. */
Variant *generator_default_variant(Generator *generator, const Shape *shape, json_t *device,
                                   GError **error);

typedef struct {
    char *name;    /* as its template calls it, after "layout_" if it is the layout's */
    char *text;    /* OpenCL C */
    char *options; /* what its launches pass to the compiler */
} Program;

/* The OpenCL programs (Program *) of a variant that was made for this shape and device. */
GPtrArray *generator_programs(Generator *generator, const Shape *shape, json_t *device,
                              const Variant *variant, GError **error);

/* What today's templates make of stored parameters: the valid point nearest to them. It is NULL
 * without an error if the template is gone, or has no point for the device and shape. */
Variant *generator_renew_variant(Generator *generator, const Shape *shape, json_t *device,
                                 const char *template_name, json_t *params, GError **error);

/* The shape (Shape *) with each combination of the choices that calls on one handle can differ in.
 * An op without prepare gives only the shape itself. */
GPtrArray *generator_call_shapes(Generator *generator, const Shape *shape, GError **error);

/* A shape (Shape *) for each combination of choices that a header may send to a variant that was
 * made for `shape`, with that one's sizes. */
GPtrArray *generator_reach(Generator *generator, const Shape *shape, json_t *device,
                           const Variant *variant, GError **error);

/* A variant that a header has for the calls that no winner serves. */
typedef struct {
    Variant *variant;
    GPtrArray *shapes; /* Shape *: one for each combination of choices whose default it is */
} Default;

/* Reads a Default that some Lua function has returned. */
Default *generator_read_default(const Op *op, json_t *record);
void default_free(Default *fallback);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Default, default_free)

/* The defaults (Default *) of the op that this device can run and that a user's file has a part in,
 * the best instructions first. They ship only once verified. `refused` has a member for each that
 * has failed: its hash, followed by a signature if it failed only for those choices. */
GPtrArray *generator_own_defaults(Generator *generator, const Op *op, json_t *device,
                                  json_t *refused, GError **error);

/* ---- Spaces ---- */

typedef struct {
    char *name;
    json_t *values; /* at most 255 numbers or strings */
} SpaceParam;

/* The valid points of one template with one vocabulary. */
typedef struct {
    char *template_name;
    SpaceParam *params; /* the first is "isa", with one value */
    size_t param_count;
    guint8 *points; /* a row of param_count indexes into the values for each point */
    size_t point_count;
    gboolean complete; /* FALSE when the points are a sample */
    json_t *starts;    /* [params]: points worth trying first, the template's default foremost */
    json_t *landmarks; /* {label: params}: points to report the gain over, such as "textbook" */
    guint32 *slots;    /* the search's index of the points, or NULL until it makes one */
    int other_owners;
} Space;

/* Frees it once every owner has called this. Equal spaces are shared, as most shapes of an op have
 * the same ones, and they can take many megabytes. */
void space_free(Space *space);

/* The parameters of one point, as a new object. */
json_t *space_params(const Space *space, size_t point);

/* The point with these parameters, or -1. */
gssize space_find(const Space *space, json_t *params);

/* The spaces (Space *) of the op's templates that suit the device and shape, each with its best
 * vocabulary, or with every usable one. `narrow` (or NULL) is the text of --params, where `isa`
 * and `template` count as parameters. Fails, naming the cause, when no point is left. */
GPtrArray *generator_spaces(Generator *generator, const Shape *shape, json_t *device,
                            const char *narrow, gboolean every_vocabulary, GError **error);

#endif
