/* Reading a GGUF file's table of tensors, whatever state it is in. */
#include "runtime/machine/json.h"
#include "tests/support/gguf_writer.h"
#include "tests/support/process.h"
#include "tuner/formats/gguf.h"

#include <criterion/criterion.h>
#include <stdio.h>

TestSuite(gguf, .init = scratch_enter, .fini = scratch_leave);

static const GgufTensor tensors[] = {{"norm", GGUF_F32, {5}, 20},
                                     {"future", 250, {32, 2}, 64},
                                     {"caf\xe9", GGUF_Q4_0, {64, 3}, 108},
                                     {0}};

static json_t *read_bytes(const char *bytes, size_t length, GError **error) {
    (void)remove("m.gguf");
    FILE *file = fopen("m.gguf", "wb");
    cr_assert(file && fwrite(bytes, 1, length, file) == length && fclose(file) == 0);
    return gguf_read("m.gguf", error);
}

static void expect_refused(const GString *file, const char *words) {
    g_autoptr(GError) error = NULL;
    cr_assert_null(read_bytes(file->str, file->len, &error));
    cr_expect(strstr(error->message, "m.gguf") && strstr(error->message, words), "%s",
              error->message);
}

Test(gguf, tensors_have_their_types_and_sizes) {
    gguf_write("m.gguf", tensors, "llama.expert_used_count", 2);
    json_auto_t *got = gguf_read("m.gguf", NULL);
    json_auto_t *expected = json_pack(
        "{sis[{sssss[i]si}{sssss[ii]si}{sssss[ii]si}]}", "experts_used", 2, "tensors", "name",
        "norm", "type", "f32", "dims", 5, "bytes", 20, "name", "future", "type", "type 250", "dims",
        32, 2, "bytes", 64, "name", "caf\xef\xbf\xbd", "type", "q4_0", "dims", 64, 3, "bytes", 108);
    cr_expect(json_equal(got, expected));
}

Test(gguf, a_file_cut_anywhere_is_refused) {
    g_autoptr(GString) file = gguf_bytes(tensors, "key", 0);
    while (file->len > 0) {
        g_string_truncate(file, file->len - 1);
        expect_refused(file, file->len < 4 ? "not a GGUF file" : "cut short");
    }
}

Test(gguf, absurd_claims_are_refused_by_name) {
    const struct {
        const char *after;
        int gap;
        char byte;
        const char *words;
    } damage[] = {{"GGUF", 3, 3, "little-endian"},   {"GGUF", 10, 1, "65536 tensors"},
                  {"GGUF", 18, 1, "65536 tensors"},  {"tokens", 15, 64, "cut short"},
                  {"scores", 15, 64, "cut short"},   {"scores", 4, 99, "no known kind"},
                  {"alignment", 4, 33, "alignment"}, {"norm", 0, 5, "four dimensions"},
                  {"norm", 11, 127, "larger than"},  {"norm", 4, 9, "overlap"},
                  {"caf", 5, 63, "whole blocks"},    {"norm", 23, -1, "cut short"}};
    for (size_t i = 0; i < G_N_ELEMENTS(damage); i++) {
        g_autoptr(GString) file = gguf_bytes(tensors, "general.alignment", 32);
        char *at = file->str;
        while (!g_str_has_prefix(at, damage[i].after))
            at++;
        at[strlen(damage[i].after) + damage[i].gap] = damage[i].byte;
        expect_refused(file, damage[i].words);
    }
}

Test(gguf, whatever_is_accepted_fits_the_file) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int accepted = 0;
    for (int trial = 0; trial < 1000; trial++) {
        g_autoptr(GString) file = gguf_bytes(tensors, "general.alignment", 32);
        for (int change = 0; change <= trial % 3; change++)
            file->str[g_rand_int_range(random, 0, (int)file->len - 200)] = (char)g_rand_int(random);
        g_autoptr(GError) error = NULL;
        json_auto_t *read = read_bytes(file->str, file->len, &error);
        cr_assert_neq(read == NULL, error == NULL);
        double bytes = 0;
        size_t index;
        json_t *tensor;
        json_array_foreach (json_object_get(read, "tensors"), index, tensor)
            bytes += member_number(tensor, "bytes");
        cr_assert(bytes >= 0 && bytes < (double)file->len, "trial %d", trial);
        accepted += read != NULL;
    }
    cr_expect(accepted > 100 && accepted < 900, "%d", accepted);
}

Test(gguf, a_name_that_comes_twice_is_refused) {
    g_autoptr(GString) tensor =
        gguf_bytes((GgufTensor[]){tensors[0], tensors[2], tensors[0], {0}}, "key", 0);
    expect_refused(tensor, "the tensor \"norm\" twice");
    g_autoptr(GString) key = gguf_bytes(tensors, "general.architecture", 0);
    expect_refused(key, "the key \"general.architecture\" twice");

    g_autoptr(GError) error = NULL;
    gguf_write("m-00001-of-00002.gguf", tensors, "split.count", 2);
    gguf_write("m-00002-of-00002.gguf", tensors + 1, "split.count", 2);
    cr_assert_null(gguf_read("m-00001-of-00002.gguf", &error));
    cr_expect(strstr(error->message, "the tensor \"future\" twice"), "%s", error->message);
}

Test(gguf, a_split_model_is_read_whole_from_any_part) {
    g_autoptr(GError) error = NULL;
    gguf_write("m-00002-of-00002.gguf", tensors + 2, "split.count", 2);
    cr_expect_null(gguf_read("m-00002-of-00002.gguf", &error));
    cr_expect(strstr(error->message, "m-00001-of-00002.gguf"), "%s", error->message);
    gguf_write("m-00001-of-00002.gguf", (GgufTensor[]){tensors[0], tensors[1], {0}}, "split.count",
               2);
    json_auto_t *model = gguf_read("m-00002-of-00002.gguf", NULL);
    cr_expect_eq(json_array_size(json_object_get(model, "tensors")), 3);
    g_autoptr(GString) renamed = gguf_bytes(tensors, "split.count", 2);
    expect_refused(renamed, "NAME-00001-of-00002.gguf");
}
