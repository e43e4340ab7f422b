#include <math.h>

void reference(const unsigned char *picture, unsigned char *result, const int *size, float amount,
               long long height, long long width) {
    (void)size;
    for (long long y = 0; y < height; y++) {
        for (long long x = 0; x < width; x++) {
            for (long long at = 4 * (y * width + x), end = at + 4; at < end; at++) {
                const int around = picture[y > 0 ? at - 4 * width : at] +
                                   picture[y < height - 1 ? at + 4 * width : at] +
                                   picture[x > 0 ? at - 4 : at] +
                                   picture[x < width - 1 ? at + 4 : at];
                const double value = picture[at] + amount * (picture[at] - around / 4.0);
                result[at] = (unsigned char)lrint(fmin(fmax(value, 0), 255));
            }
        }
    }
}
