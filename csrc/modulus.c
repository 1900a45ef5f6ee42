#include "modulus.h"

#include <math.h>

#include "vector.h"

static const double LEAST_KURTOSIS = -0.3;
/* Two real-valued emitters in quadrature add up to a constant modulus too. */
static const double MOST_SHARED_IMPROPRIETY = 0.3;

static double complex sum_both(vfloat re, vfloat im) { return CMPLX(sum_lanes(re), sum_lanes(im)); }

/* Real and imaginary parts in an order that takes no shuffle across 16-byte halves, since sums do not mind. */
#define WITHIN_QUAD(i) (i & ~3) + (i & 2) / 2 * FLOAT_LANES, (i & ~3) + (i & 2) / 2 * FLOAT_LANES + 2
ALWAYS_INLINE void part(vfloat low, vfloat high, vfloat *re, vfloat *im)
{
    *re = __builtin_shuffle(low, high, (vint){EACH_PAIR(WITHIN_QUAD)});
    *im = __builtin_shuffle(low, high, (vint){EACH_PAIR(WITHIN_QUAD)} + 1);
}

int aj_fit_modulus(const float *sender, const float *jammer, size_t samples, aj_modulus_fit *fit)
{
    /* Of y and u: the sums of Re², Im² and Re Im. Of u conj(y): its parts, plain and times |y|². */
    vfloat yy[3] = {{0}}, uu[3] = {{0}}, plain[2] = {{0}}, cubic[2] = {{0}}, fourth = {0}, sixth = {0};
    for (size_t i = 0; i < 2 * samples; i += 2 * FLOAT_LANES) {
        vfloat y_re, y_im, u_re, u_im;
        part(load(sender + i), load(sender + i + FLOAT_LANES), &y_re, &y_im);
        part(load(jammer + i), load(jammer + i + FLOAT_LANES), &u_re, &u_im);
        vfloat re_squared = y_re * y_re, power = re_squared + y_im * y_im, squared = power * power;
        vfloat re = u_re * y_re + u_im * y_im, im = u_im * y_re - u_re * y_im;
        fourth += squared, sixth += squared * power;
        plain[0] += re, plain[1] += im, cubic[0] += re * power, cubic[1] += im * power;
        yy[0] += re_squared, yy[1] += power - re_squared, yy[2] += y_re * y_im;
        uu[0] += u_re * u_re, uu[1] += u_im * u_im, uu[2] += u_re * u_im;
    }
    double power = sum_lanes(yy[0] + yy[1]) / samples, jammer_power = sum_lanes(uu[0] + uu[1]) / samples;
    double m4 = sum_lanes(fourth) / (samples * power * power), kurtosis = m4 - 2;
    double m6 = sum_lanes(sixth) / (samples * power * power * power);
    double complex squares = sum_both(yy[0] - yy[1], 2 * yy[2]) * sum_both(uu[0] - uu[1], 2 * uu[2]);
    double shared = sqrt(creal(squares * conj(squares)));
    if (!(kurtosis < LEAST_KURTOSIS && shared < MOST_SHARED_IMPROPRIETY * power * jammer_power * samples * samples))
        return 0;

    /* The means of u conj(y), and of that times |y|² over its own mean. */
    double complex linear = sum_both(plain[0], plain[1]) / samples;
    double complex weighted = sum_both(cubic[0], cubic[1]) / (samples * power);
    double scale = 1 / (samples * kurtosis * kurtosis);
    *fit = (aj_modulus_fit){
        .miss = conj(weighted - m4 * linear) / (-kurtosis * jammer_power),
        .leak = (weighted - 2 * linear) / (kurtosis * power),
        .miss_variance = scale * (m6 - m4 * m4) * power / jammer_power,
        .leak_variance = scale * (m6 - 4 * m4 + 4) * jammer_power / power,
    };
    return 1;
}
