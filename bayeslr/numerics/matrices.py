"""Small dense linear algebra on views of lanes. A triangular matrix's upper part is never touched."""

from bayeslr.numerics.compiling import step
from bayeslr.numerics.lane_math import log
from bayeslr.numerics.lanes import Lanes, View, any_lane, choose, filled, sqrt

JACOBI_TOLERANCE = 1e-14
JACOBI_SWEEPS = 30


@step
def dot(left: View, right: View, count: int) -> Lanes:
    """Multiply the first `count` entries of two vectors."""
    total = filled(0.0)
    for k in range(count):
        total += left[k] * right[k]
    return total


@step
def copy_where(condition: Lanes, source: View, out: View) -> None:
    for i in range(len(out)):
        for j in range(len(out[0])):
            out[i, j] = choose(condition, source[i, j], out[i, j])


@step
def cholesky(matrix: View, out: View, floor: float) -> None:
    """Factor `matrix = out @ out.T`, in place if need be.

    A pivot is kept above `floor` times its diagonal entry. With no floor, an indefinite matrix gives NaN.
    """
    for j in range(len(matrix)):
        pivot, least = matrix[j, j] - dot(out[j], out[j], j), floor * matrix[j, j]
        root = sqrt(choose(least > pivot, least, pivot) if floor > 0 else pivot)
        out[j, j] = root
        reciprocal = 1.0 / root
        for i in range(j + 1, len(matrix)):
            out[i, j] = (matrix[i, j] - dot(out[i], out[j], j)) * reciprocal


@step
def log_determinant(factor: View) -> Lanes:
    """Give the log determinant of `factor @ factor.T`."""
    total, product = filled(0.0), filled(1.0)
    for j in range(len(factor)):
        product *= factor[j, j]
        if j % 4 == 3 or j == len(factor) - 1:  # Longer products could overflow.
            total += log(product)
            product = filled(1.0)
    return 2.0 * total


@step
def invert_lower(factor: View) -> None:
    """Invert a lower triangular matrix in place."""
    for i in range(len(factor)):
        reciprocal = 1.0 / factor[i, i]
        for j in range(i):
            total = filled(0.0)
            for k in range(j, i):
                total -= factor[i, k] * factor[k, j]
            factor[i, j] = total * reciprocal
        factor[i, i] = reciprocal


@step
def solve_lower(factor: View, vector: View) -> None:
    """Replace a vector by `inv(factor) @ vector`."""
    for i in range(len(factor)):
        vector[i] = (vector[i] - dot(factor[i], vector, i)) / factor[i, i]


@step
def solve_transposed(factor: View, vector: View) -> None:
    """Replace a vector by `inv(factor.T) @ vector`."""
    for i in range(len(factor) - 1, -1, -1):
        total = vector[i]
        for k in range(i + 1, len(factor)):
            total -= factor[k, i] * vector[k]
        vector[i] = total / factor[i, i]


@step
def from_factor(factor: View, out: View) -> None:
    """Give `factor @ factor.T` for a lower triangular factor."""
    for i in range(len(factor)):
        for j in range(i + 1):
            out[i, j] = out[j, i] = dot(factor[i], factor[j], j + 1)


@step
def inverse_from_factor(factor: View, out: View) -> None:
    """Give the inverse of `factor @ factor.T`, and leave `factor` holding its own inverse."""
    invert_lower(factor)
    for i in range(len(factor)):
        for j in range(i + 1):
            total = filled(0.0)
            for k in range(i, len(factor)):
                total += factor[k, i] * factor[k, j]
            out[i, j] = out[j, i] = total


@step
def invert(matrix: View, scratch: View) -> Lanes:
    """Invert a symmetric matrix from its lower part, in place, and give its log determinant.

    `scratch` is left holding the inverse of its Cholesky factor.
    """
    cholesky(matrix, scratch, 0.0)
    result = log_determinant(scratch)
    inverse_from_factor(scratch, matrix)
    return result


@step
def multiply(matrix: View, vector: View, rows: int, out: View) -> None:
    """Give the first rows of `matrix @ vector`, three at a time so that they share the vector's loads."""
    for i in range(0, rows - 2, 3):
        first, second, third = filled(0.0), filled(0.0), filled(0.0)
        for k in range(len(vector)):
            first += matrix[i, k] * vector[k]
            second += matrix[i + 1, k] * vector[k]
            third += matrix[i + 2, k] * vector[k]
        out[i], out[i + 1], out[i + 2] = first, second, third
    for i in range(rows - rows % 3, rows):
        out[i] = dot(matrix[i], vector, len(vector))


@step
def sandwich(outer: View, inner: View, out: View, row: View) -> None:
    """Give `outer @ inner @ outer.T` for a symmetric `inner`. `row` is scratch."""
    size = len(inner)
    for i in range(size):
        multiply(inner, outer[i], size, row)
        multiply(outer, row, i + 1, out[i])
        for j in range(i):
            out[j, i] = out[i, j]


@step
def _rotate_rows(matrix: View, i: int, j: int, cosine: Lanes, sine: Lanes) -> None:
    for k in range(len(matrix)):
        first, second = matrix[i, k], matrix[j, k]
        matrix[i, k] = cosine * first - sine * second
        matrix[j, k] = sine * first + cosine * second


@step
def _jacobi_rotation(matrix: View, rows: View, i: int, j: int) -> None:
    entry, first, second = matrix[i, j], matrix[i, i], matrix[j, j]
    gap = 0.5 * (second - first)
    radius = sqrt(gap * gap + entry * entry) + 1e-300
    tangent = entry / choose(gap < 0.0, gap - radius, gap + radius)
    cosine = 1.0 / sqrt(1.0 + tangent * tangent)
    _rotate_rows(rows, i, j, cosine, tangent * cosine)
    _rotate_rows(matrix, i, j, cosine, tangent * cosine)
    for k in range(len(matrix)):
        matrix[k, i], matrix[k, j] = matrix[i, k], matrix[j, k]
    matrix[i, i], matrix[j, j] = first - tangent * entry, second + tangent * entry
    matrix[i, j] = matrix[j, i] = 0.0


@step
def diagonalise(matrix: View, rows: View) -> None:
    """Rotate a positive definite matrix to a diagonal one, keeping `rows.T @ matrix @ rows` as it is."""
    for _ in range(JACOBI_SWEEPS):
        rotated = False
        for i in range(len(matrix)):
            for j in range(i):
                if any_lane(matrix[i, j] * matrix[i, j] > JACOBI_TOLERANCE * matrix[i, i] * matrix[j, j]):
                    _jacobi_rotation(matrix, rows, i, j)
                    rotated = True
        if not rotated:
            return
