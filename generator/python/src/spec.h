/* The tables that describe the ops to the binding. `tune bake` writes them into ops.c. */
#ifndef SPEC_H
#define SPEC_H

#include "core.h"

#define NONE (-1) /* in place of an index */
#define MAX_PARAMETERS (MAX_TENSORS + MAX_FIELDS + MAX_SCALARS + 4)

typedef struct {
    const char *name; /* NULL for a number */
    int64_t code;
    int is_baked;
    tuned_dtype type; /* where the field is the type of tensors */
} Choice;

/* A switch says whether an optional tensor was given. */
typedef enum { FROM_CALLER, FROM_INPUTS, FROM_OUTPUTS, FROM_SWITCH } FieldSource;

typedef struct {
    const char *name;
    Stage stage;
    FieldSource source;
    const Choice *choices; /* NULL for a size */
    int choice_count;
    int64_t fallback; /* the default's code */
    int is_optional;  /* a type that keeps its default for all but arrays of another choice */
} FieldSpec;

/* An updated tensor is a required argument. An output is given as `out`, or else allocated. */
typedef enum { ROLE_INPUT, ROLE_UPDATED, ROLE_OUTPUT } Role;

typedef struct {
    const char *name;
    Stage stage;
    Role role;
    tuned_dtype type;
    int type_field;   /* that gives the type instead, or NONE */
    int read_if;      /* the scalar that makes an output an input too unless it is 0, or NONE */
    int switch_field; /* for an optional tensor, else NONE */
} TensorSpec;

typedef struct {
    const char *name;
    double fallback;
    tuned_dtype packed; /* TUNED_I64 or TUNED_U64 if it travels as its bits, else 0 */
    uint64_t fallback_bits;
} ScalarSpec;

typedef enum {
    PARAMETER_TENSOR,
    PARAMETER_FIELD,
    PARAMETER_SCALAR,
    PARAMETER_VALUE,
    PARAMETER_OUT,
    PARAMETER_HINTS,
    PARAMETER_KEEPS_INPUT,
    PARAMETER_CONTEXT
} ParameterKind;

typedef struct {
    const char *name;
    ParameterKind kind;
    int index; /* of the tensor, field, scalar or value */
} Parameter;

/* The required parameters come first, then the others that may be given by position. */
typedef struct {
    const char *name;
    Parameter parameters[MAX_PARAMETERS];
    int required, positional, count;
} Signature;

typedef struct {
    const char *name;
    int index; /* in the header's catalog */
    FieldSpec fields[MAX_FIELDS];
    TensorSpec tensors[MAX_TENSORS];
    ScalarSpec scalars[MAX_SCALARS];
    int field_count, tensor_count, scalar_count;
    int output_count; /* of ROLE_OUTPUT */
    /* For an index: the tensor of its rows, the field that counts them, and the mask. Else NONE. */
    int rows_tensor, rows_field, mask_tensor;
} OpSpec;

#endif
