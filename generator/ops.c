#include "generator/interpreter.h"

typedef struct {
    Op op;
    json_t *record; /* owns the op's members */
} LoadedOp;

static OpFileReader *read_file;

void generator_read_files_with(OpFileReader *reader) {
    read_file = reader;
}

void loaded_op_free(void *op) {
    LoadedOp *loaded = op;
    for (size_t i = 0; i < loaded->op.tensor_count; i++) {
        g_bytes_unref(loaded->op.tensors[i].input);
        g_bytes_unref(loaded->op.tensors[i].answer);
    }
    json_decref(loaded->record);
    g_free(loaded);
}

static void read_fields(Op *op) {
    op->field_count = MIN(json_array_size(op->json.fields), SHAPE_MAX_FIELDS);
    for (size_t i = 0; i < op->field_count; i++) {
        json_t *field = json_array_get(op->json.fields, i);
        json_t *range = json_object_get(field, "range");
        op->fields[i] = (OpField){member_text(field, "name"),
                                  json_object_get(field, "default"),
                                  json_object_get(field, "choices"),
                                  json_is_true(json_object_get(field, "argument")),
                                  json_integer_value(json_array_get(range, 0)),
                                  json_integer_value(json_array_get(range, 1))};
    }
}

static void read_tensors(Op *op) {
    op->tensor_count = MIN(json_array_size(op->json.tensors), SHAPE_MAX_TENSORS);
    for (size_t i = 0; i < op->tensor_count; i++) {
        json_t *tensor = json_array_get(op->json.tensors, i);
        const char *role = member_text(tensor, "role");
        op->tensors[i] = (OpTensor){member_text(tensor, "name"),
                                    member_text(tensor, "type"),
                                    !g_str_equal(role, "out"),
                                    g_str_has_suffix(role, "out"),
                                    json_is_true(json_object_get(tensor, "flat")),
                                    role,
                                    .optional = member_text(tensor, "optional")};
        for (size_t at = 0; at < json_array_size(op->json.scalars); at++)
            if (json_equal(json_object_get(json_array_get(op->json.scalars, at), "name"),
                           json_object_get(tensor, "read_if")))
                op->tensors[i].read_if = (int)at + 1;
    }
}

static gboolean read_files(Op *op, const json_t *files, GError **error) {
    op->has_files = json_array_size(files) > 0;
    for (size_t i = 0; i < json_array_size(files) && read_file; i++) {
        const json_t *file = json_array_get(files, i);
        OpTensor *tensor = &op->tensors[json_integer_value(json_object_get(file, "tensor"))];
        GBytes **bytes =
            json_is_true(json_object_get(file, "is_answer")) ? &tensor->answer : &tensor->input;
        *bytes = read_file(member_text(file, "path"), tensor, json_object_get(file, "dims"), error);
        if (!*bytes)
            return FALSE;
    }
    return TRUE;
}

const Op *generator_op(Generator *generator, const char *name, GError **error) {
    LoadedOp *loaded = g_hash_table_lookup(generator->ops, name);
    if (loaded)
        return &loaded->op;
    json_t *record = generator_call(generator, "ops", "describe", json_pack("[s]", name), error);
    if (!record)
        return NULL;
    loaded = g_new(LoadedOp, 1);
    loaded->record = record;
    loaded->op = (Op){
        .name = member_text(record, "name"),
        .summary = member_text(record, "summary"),
        .contract = member_text(record, "contract"),
        .reference = member_text(record, "reference"),
        .located_reference = member_text(record, "located_reference"),
        .reference_hash = member_text(record, "reference_hash"),
        .prepared = json_is_true(json_object_get(record, "prepared")),
        .is_index = json_is_true(json_object_get(record, "is_index")),
        .residence = member_text(record, "residence"),
        .cache = member_text(record, "cache"),
        .other_data = (int)json_number_value(json_object_get(record, "other_data")),
        .json.fields = json_object_get(record, "fields"),
        .json.tensors = json_object_get(record, "tensors"),
        .json.scalars = json_object_get(record, "scalars"),
    };
    read_fields(&loaded->op);
    read_tensors(&loaded->op);
    if (!read_files(&loaded->op, json_object_get(record, "files"), error)) {
        loaded_op_free(loaded);
        return NULL;
    }
    g_hash_table_insert(generator->ops, (char *)loaded->op.name, loaded);
    return &loaded->op;
}

GPtrArray *generator_ops(Generator *generator, GError **error) {
    json_auto_t *names = generator_call(generator, "ops", "names", json_array(), error);
    if (!names)
        return NULL;
    g_autoptr(GPtrArray) ops = g_ptr_array_new();
    size_t index;
    json_t *name;
    json_array_foreach (names, index, name) {
        const Op *op = generator_op(generator, json_string_value(name), error);
        if (!op)
            return NULL;
        g_ptr_array_add(ops, (Op *)op);
    }
    return g_steal_pointer(&ops);
}
