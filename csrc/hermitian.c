/* Jacobi's rotations, in the form that Cardoso and Souloumiac gave them for many matrices at once. */
#include "hermitian.h"

#include <math.h>
#include <string.h>

#include "vector.h"

enum { MOST_SWEEPS = 12, CELLS = AJ_SMALL_SIZE * AJ_SMALL_SIZE };
static const double SETTLED_SINE = 1e-2;

typedef struct {
    size_t p, q;
    double cosine;
    double complex sine;
} rotation;

static double power_of(double complex z) { return creal(z * conj(z)); }

static void set_identity(double complex *matrix, size_t size)
{
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            matrix[i * size + j] = i == j;
}

/* What rows p and q hold besides a multiple of the identity: a vector that a rotation turns in space. */
static void as_vector(const double complex *matrix, size_t size, size_t p, size_t q, double complex vector[3])
{
    double complex upper = matrix[p * size + q], lower = matrix[q * size + p];
    vector[0] = matrix[p * size + p] - matrix[q * size + q];
    vector[1] = upper + lower;
    vector[2] = I * (lower - upper);
}

/* The smaller of the two rotations that bring this vector onto the diagonal. */
static rotation aiming_at(size_t p, size_t q, double x, double y, double z)
{
    double length = sqrt(x * x + y * y + z * z), cosine = sqrt(0.5 + fabs(x) / (2 * length));
    return (rotation){p, q, cosine, CMPLX(y, -z) / ((x >= 0 ? 2 : -2) * cosine * length)};
}

static void rotate_columns(double complex *matrix, size_t size, rotation by)
{
    for (double complex *row = matrix; row < matrix + size * size; row += size) {
        double complex first = row[by.p], second = row[by.q];
        row[by.p] = by.cosine * first + by.sine * second;
        row[by.q] = by.cosine * second - conj(by.sine) * first;
    }
}

static void rotate(double complex *matrix, size_t size, rotation by)
{
    rotate_columns(matrix, size, by);
    for (double complex *column = matrix; column < matrix + size; column++) {
        double complex first = column[by.p * size], second = column[by.q * size];
        column[by.p * size] = by.cosine * first + conj(by.sine) * second;
        column[by.q * size] = by.cosine * second - by.sine * first;
    }
}

void aj_principal_axes(const double complex *matrix, size_t size, double *values, double complex *axes)
{
    double complex work[CELLS], turn[CELLS], vector[3];
    memcpy(work, matrix, size * size * sizeof *work);
    set_identity(turn, size);
    for (int sweep = 0, rotated = 1; rotated && sweep < MOST_SWEEPS; sweep++) {
        rotated = 0;
        for (size_t p = 0; p < size; p++)
            for (size_t q = p + 1; q < size; q++) {
                double scale = fabs(creal(work[p * size + p])) + fabs(creal(work[q * size + q]));
                if (!(power_of(work[p * size + q]) > 1e-30 * scale * scale))
                    continue;
                as_vector(work, size, p, q, vector);
                rotation by = aiming_at(p, q, creal(vector[0]), creal(vector[1]), creal(vector[2]));
                rotate(work, size, by);
                rotate_columns(turn, size, by);
                work[p * size + q] = work[q * size + p] = 0;
                rotated = 1;
            }
    }

    size_t order[AJ_SMALL_SIZE];
    for (size_t k = 0; k < size; k++) {
        size_t place = k;
        double value = creal(work[k * size + k]);
        for (; place && values[place - 1] < value; place--)
            values[place] = values[place - 1], order[place] = order[place - 1];
        values[place] = value, order[place] = k;
    }
    for (size_t row = 0; row < size; row++)
        for (size_t k = 0; k < size; k++)
            axes[row * size + k] = turn[row * size + order[k]];
}

static rotation best_rotation(const double complex *matrices, size_t count, size_t size, size_t p, size_t q)
{
    double spread[9] = {0}, values[3];
    double complex vector[3], as_complex[9], axes[9];
    for (size_t m = 0; m < count; m++) {
        as_vector(matrices + m * size * size, size, p, q, vector);
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++)
                spread[3 * i + j] += creal(vector[i] * conj(vector[j]));
    }
    for (int i = 0; i < 9; i++)
        as_complex[i] = spread[i];
    aj_principal_axes(as_complex, 3, values, axes);
    return aiming_at(p, q, creal(axes[0]), creal(axes[3]), creal(axes[6]));
}

void aj_diagonalise(double complex *matrices, size_t count, size_t size, double complex *turn)
{
    set_identity(turn, size);
    for (int sweep = 0, settled = 0; !settled && sweep < MOST_SWEEPS; sweep++) {
        settled = 1;
        for (size_t p = 0; p < size; p++)
            for (size_t q = p + 1; q < size; q++) {
                rotation by = best_rotation(matrices, count, size, p, q);
                rotate_columns(turn, size, by);
                if (size == 2)
                    return;
                for (size_t m = 0; m < count; m++)
                    rotate(matrices + m * size * size, size, by);
                settled &= power_of(by.sine) < SETTLED_SINE * SETTLED_SINE;
            }
    }
}

ALWAYS_INLINE void turn_of_size(const double complex *matrix, size_t size, const double complex *turn,
                                double complex *restrict out)
{
    for (size_t j = 0; j < size; j++) {
        double complex column[AJ_SMALL_SIZE];
        for (size_t i = 0; i < size; i++) {
            column[i] = 0;
            for (size_t k = 0; k < size; k++)
                column[i] += matrix[i * size + k] * turn[k * size + j];
        }
        for (size_t i = 0; i < size; i++) {
            double complex sum = 0;
            for (size_t k = 0; k < size; k++)
                sum += conj(turn[k * size + i]) * column[k];
            out[i * size + j] = sum;
        }
    }
}

/* If this were inlined, GCC would vectorise across the matrices and run out of registers. */
__attribute__((noinline)) static void turn_one(const double complex *matrix, size_t size,
                                               const double complex *turn, double complex *restrict out)
{
    if (size == 2)
        turn_of_size(matrix, 2, turn, out);
    else
        turn_of_size(matrix, size, turn, out);
}

void aj_turn(const double complex *matrices, size_t count, size_t size, const double complex *turn,
             double complex *out)
{
    for (size_t m = 0; m < count; m++)
        turn_one(matrices + m * size * size, size, turn, out + m * size * size);
}

double aj_determinant(const double complex *matrix, size_t size)
{
    double complex work[CELLS];
    double product = 1;
    memcpy(work, matrix, size * size * sizeof *work);
    for (size_t k = 0; k < size; k++) {
        double pivot = creal(work[k * size + k]);
        if (!(pivot > 0))
            return 0;
        product *= pivot;
        for (size_t i = k + 1; i < size; i++)
            for (size_t j = k + 1; j < size; j++)
                work[i * size + j] -= work[i * size + k] * work[k * size + j] * (1 / pivot);
    }
    return product;
}

void aj_invert(double complex *matrix, size_t size)
{
    for (size_t k = 0; k < size; k++) {
        double complex *pivot_row = matrix + k * size;
        double scale = 1 / creal(pivot_row[k]);
        pivot_row[k] = 1;
        for (size_t j = 0; j < size; j++)
            pivot_row[j] *= scale;
        for (double complex *row = matrix; row < matrix + size * size; row += size) {
            if (row == pivot_row)
                continue;
            double complex factor = row[k];
            row[k] = 0;
            for (size_t j = 0; j < size; j++)
                row[j] -= factor * pivot_row[j];
        }
    }
}
