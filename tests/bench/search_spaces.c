/* For search_spaces.py: prints the points in the space of an op and the seconds that a new
 * generator took to list them. Usage: search_spaces TEMPLATES OP */
#include "generator/generator.h"

#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    g_autoptr(GError) error = NULL;
    json_auto_t *device = json_pack("{ss ss s[]}", "backend", "simd", "arch", "x86_64", "features");
    gint64 start = g_get_monotonic_time();
    g_autoptr(Generator) generator = generator_new((char *[]){argv[1], NULL}, &error);
    const Op *op = generator ? generator_op(generator, argv[2], &error) : NULL;
    g_autoptr(Shape) shape = op ? generator_shape(generator, op, "", &error) : NULL;
    g_autoptr(GPtrArray) spaces =
        shape ? generator_spaces(generator, shape, device, NULL, FALSE, &error) : NULL;
    if (!spaces) {
        fprintf(stderr, "error: %s\n", error->message);
        return 1;
    }
    printf("%zu %f\n", ((Space *)spaces->pdata[0])->point_count,
           (double)(g_get_monotonic_time() - start) / 1e6);
    return 0;
}
