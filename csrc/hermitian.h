/* Small complex matrices, row by row, for which a call to LAPACK would cost more than the arithmetic. */
#ifndef AJ_HERMITIAN_H
#define AJ_HERMITIAN_H

#include <complex.h>
#include <stddef.h>

enum { AJ_SMALL_SIZE = 6 }; /* the most rows that these functions take */

/* The eigenvalues of a Hermitian matrix, largest first, and their vectors as the columns of `axes`. */
void aj_principal_axes(const double complex *matrix, size_t size, double *values, double complex *axes);

/* The unitary turn that makes `count` matrices most nearly diagonal. They are overwritten. */
void aj_diagonalise(double complex *matrices, size_t count, size_t size, double complex *turn);

/* out = turnᴴ matrix turn, for each of `count` matrices. */
void aj_turn(const double complex *matrices, size_t count, size_t size, const double complex *turn,
             double complex *out);

/* Of a matrix that is positive semidefinite, as a covariance is. */
double aj_determinant(const double complex *matrix, size_t size);

/* Inverts a positive definite matrix in place. */
void aj_invert(double complex *matrix, size_t size);

#endif
