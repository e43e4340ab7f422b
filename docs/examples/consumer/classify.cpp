// Labels points by their nearest neighbours among labelled ones.
#include "tuned.h"

#include <cstdio>
#include <memory>
#include <random>
#include <vector>

constexpr int64_t dim = 16, k = 4, known = 4096, unknown = 64;

// Point i belongs to class i % dim, whose points lie around that axis.
static std::vector<float> make_points(int64_t count, std::mt19937 &random) {
    std::normal_distribution<float> noise(0.0f, 0.05f);
    std::vector<float> points(static_cast<size_t>(count * dim));
    for (size_t i = 0; i < points.size(); i++)
        points[i] = noise(random) + (i % dim == i / dim % dim ? 1.0f : 0.0f);
    return points;
}

static int fail(int status, const tuned_ctx *ctx) {
    std::fprintf(stderr, "%s: %s\n", tuned_strerror(status), tuned_reason(ctx));
    return 1;
}

int main() {
    std::mt19937 random(1);
    const std::vector<float> labelled = make_points(known, random);
    const std::vector<float> points = make_points(unknown, random);
    std::vector<float> distances(unknown * k);
    std::vector<int64_t> nearest(unknown * k);

    tuned_ctx *ctx;
    if (int status = tuned_open(&ctx, nullptr))
        return fail(status, nullptr);
    const std::unique_ptr<tuned_ctx, decltype(&tuned_close)> closes(ctx, tuned_close);

    const tuned_tensor db = tuned_matrix(labelled.data(), TUNED_F32, known, dim);
    tuned_knn_hints hints = TUNED_DEFAULTS;
    hints.queries = unknown;
    hints.keeps_input = 1;
    tuned_knn *index;
    if (int status = tuned_knn_prepare(ctx, &index, &db, TUNED_METRIC_L2, &hints))
        return fail(status, ctx);
    const std::unique_ptr<tuned_knn, decltype(&tuned_knn_free)> frees(index, tuned_knn_free);

    const tuned_tensor queries = tuned_matrix(points.data(), TUNED_F32, unknown, dim);
    const tuned_tensor scores = tuned_matrix(distances.data(), TUNED_F32, unknown, k);
    const tuned_tensor ids = tuned_matrix(nearest.data(), TUNED_I64, unknown, k);
    if (int status = tuned_knn_run(index, &queries, &scores, &ids))
        return fail(status, ctx);

    size_t right = 0;
    for (size_t i = 0; i < nearest.size(); i++)
        right += static_cast<size_t>(nearest[i]) % dim == i / k % dim;
    std::printf("%zu of %zu neighbours are of the right class (%s)\n", right, nearest.size(),
                tuned_last_variant(ctx));
    return right != nearest.size();
}
