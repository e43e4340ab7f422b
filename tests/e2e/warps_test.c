/* The templates for NVIDIA's tensor cores, whose instructions a vocabulary imitates in Oclgrind. */
#include "tests/support/process.h"
#include "tests/support/toy.h"
#include "tuner/workload/requests.h"

#include <criterion/criterion.h>

TestSuite(warps, .init = toy_enter, .fini = toy_leave);

typedef struct {
    const char *sizes;
    int pattern; /* as the op numbers its kinds of data */
} Case;

static void expect_right(const char *op, const char *choices, const char *params,
                         const Case *cases) {
    skip_under_sanitizers();
    g_autoptr(Worker) worker = toy_oclgrind("--num-threads 1 --local-mem-size 49152");
    json_t *device = toy_device(worker, "opencl");
    cr_assert(worker_select(worker, device, 0, NULL, NULL));
    g_autoptr(Generator) generator =
        generator_new((char *[]){TUNE_SOURCE_DIR "/tests/fixtures/warps", NULL}, NULL);
    g_autoptr(GPtrArray) shapes = g_ptr_array_new_with_free_func((GDestroyNotify)shape_unref);
    for (; cases->sizes; cases++) {
        g_autofree char *text = g_strjoin(",", cases->sizes, choices, NULL);
        Shape *shape = generator_shape(generator, generator_op(generator, op, NULL), text, NULL);
        shape->pattern = cases->pattern;
        g_ptr_array_add(shapes, shape);
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) spaces =
        generator_spaces(generator, shapes->pdata[0], device, params, FALSE, &error);
    cr_assert(spaces, "%s", error->message);
    const Space *space = spaces->pdata[0];
    json_auto_t *point = space_params(space, 0);
    g_autoptr(Variant) variant =
        generator_variant(generator, shapes->pdata[0], device, space->template_name, point, &error);
    g_auto(WorkerResult) result = {0};
    cr_assert(variant && request_check(worker, shapes, 1, variant, &result, &error), "%s",
              error->message);
    cr_assert_eq(result.verdict, VERDICT_OK, "%s: %s\n%s", params, result.log, toy_notices());
    cr_assert_str_eq(toy_notices(), "");
}

enum { SCALED = 1, NO_PRODUCT = 2, WIDEST = 4, NOT_FINITE = 5 };

/* Aligned and not, cut along k, and with values that cannot be split. */
static const Case products[] = {{"m=36,n=20,k=20", SCALED},
                                {"m=7,n=35,k=37", 0},
                                {"m=2,n=4,k=132", 0},
                                {"m=5,n=6,k=3", NO_PRODUCT},
                                {"m=9,n=8,k=12", NOT_FINITE},
                                {"m=8,n=9,k=16", WIDEST},
                                {0}};

#define TILE "tile_rows=32,tile_cols=16,block_rows=1,block_cols=2,"

Test(warps, float32_products) {
    expect_right("gemm", "type=f32", "template=split," TILE "packed=0,unroll=2,stages=3", products);
    expect_right("gemm", "ta=1,tb=1", "template=split," TILE "packed=0,warps_per_sum=2", products);
    expect_right("gemm", "tb=1", "template=split," TILE "packed=1,prefetch=b", products);
}

Test(warps, float64_products) {
    expect_right("gemm", "type=f64,ta=1",
                 "template=tensor,tile_rows=32,tile_cols=32,block_rows=1,block_cols=4", products);
    expect_right("gemm", "type=f64,tb=1", "template=tensor," TILE "unroll=2", products);
}

enum { LARGEST = 2, NAN_ANYWHERE = 6 };

/* The last work-group to end merges, and must leave the count at zero for the next call. */
Test(warps, reductions_in_one_launch) {
    const Case cases[] = {
        {"n=9001", 0}, {"n=70", 0}, {"n=8200", LARGEST}, {"n=8300", NAN_ANYWHERE}, {0}};
    expect_right("reduce", "kind=stats",
                 "isa=simulated,block_size=32,elements_per_item=16,combine=local", cases);
    expect_right("reduce", "kind=sum,type=f64", "isa=simulated,block_size=32,combine=shuffle",
                 cases);
}

#define WARP "block_size=32,tile_queries=16,select_size=32,spread=1,"

enum { DUPLICATE_ROWS = 1, WORST_ROUNDING = 9 };

/* The first is shared by two work-groups, of which the last to end merges. */
Test(warps, nearest_neighbours) {
    const Case cases[] = {{"n=130,dim=520,queries=1,k=90", 0},
                          {"n=75,dim=21,queries=9,k=5", 0},
                          {"n=70,dim=97,queries=2,k=3", WORST_ROUNDING},
                          {"n=90,dim=8,queries=1,k=70", DUPLICATE_ROWS},
                          {0}};
    expect_right("knn", "metric=l2", "template=tensor_screen," WARP "planes=2,unroll=2", cases);
    expect_right("knn", "metric=cosine,storage=i8,filtered=1",
                 "template=tensor_screen," WARP "planes=1,group_rows=32", cases + 1);
}

enum { EXTREMES = 1, NOT_FINITE_TOKENS = 4, ZERO_COLUMNS = 6 };

Test(warps, blocks_of_32_weights) {
    const Case cases[] = {{"rows=37,cols=96,batch=35", 0},
                          {"rows=10,cols=160,batch=3", EXTREMES},
                          {"rows=9,cols=32,batch=4", NOT_FINITE_TOKENS},
                          {"rows=9,cols=64,batch=2", ZERO_COLUMNS},
                          {0}};
    expect_right("qgemv", "format=q4_0,act=q8", "template=tensor,tile_batch=32,block_rows=2",
                 cases);
    expect_right("qgemv", "format=q8_0,act=f32", "template=tensor,block_batch=2,unroll=2", cases);
}

Test(warps, blocks_of_256_weights) {
    const Case cases[] = {
        {"rows=18,cols=512,batch=9", 0}, {"rows=9,cols=256,batch=3", EXTREMES}, {0}};
    expect_right("qgemv", "format=q4_k,act=q8", "template=tensor,unroll=4", cases);
    expect_right("qgemv", "format=q6_k,act=q8", "template=tensor,prefetch=16", cases);
    expect_right("qgemv", "format=q6_k,act=f32", "template=tensor", cases);
}
