"""The matrix products that `cupy.matmul` asks of cuBLAS, for real numbers and int8."""

import numpy as np

from tests.softgpu.libraries import calls, view

CUBLAS_OP_N, CUBLAS_OP_T = 0, 1
CUBLAS_GEMM_DEFAULT, CUBLAS_GEMM_DEFAULT_TENSOR_OP = -1, 99
CUBLAS_DEFAULT_MATH, CUBLAS_TENSOR_OP_MATH = 0, 1
CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUBLAS_COMPUTE_32F_FAST_TF32 = 68, 69, 77
CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC, CUBLAS_COMPUTE_32I = 70, 71, 72

_DTYPES = {0: np.float32, 1: np.float64, 2: np.float16, 3: np.int8, 10: np.int32}  # cudaDataType
_TF32_BITS = 0xFFFFE000


class CUBLASError(RuntimeError):
    pass


def create():
    return 1


def destroy(handle):
    pass


def getVersion(handle):
    return 130100


def gemmEx(handle, op_a, op_b, m, n, k, alpha, *rest):
    a, b, beta, c, (compute, _) = rest[:3], rest[3:6], rest[6], rest[7:10], rest[10:]
    a, b = _matrices(1, m, k, op_a, *a), _matrices(1, k, n, op_b, *b)
    _multiply(alpha, a, b, beta, _matrices(1, m, n, CUBLAS_OP_N, *c), compute)


def gemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, *rest):
    a, b, beta, c, (count, compute, _) = rest[:4], rest[4:8], rest[8], rest[9:13], rest[13:]
    a, b = _matrices(count, m, k, op_a, *a), _matrices(count, k, n, op_b, *b)
    _multiply(alpha, a, b, beta, _matrices(count, m, n, CUBLAS_OP_N, *c), compute)


def _matrices(count, n_rows, n_columns, op, pointer, kind, lead, stride=0):
    """View a batch of matrices, which are column-major unless `op` transposes them."""
    is_transposed = op == CUBLAS_OP_T
    if lead < max(n_columns if is_transposed else n_rows, 1):
        raise CUBLASError("CUBLAS_STATUS_INVALID_VALUE")
    steps = (stride, lead, 1) if is_transposed else (stride, 1, lead)
    return view(pointer, _DTYPES[kind], (count, n_rows, n_columns), steps)


def _multiply(alpha, a, b, beta, c, compute):
    """Set c = alpha a b + beta c, where alpha and beta are addresses. TF32 truncates factors."""
    calls["cublas.gemm"] += 1
    dtype = np.float32 if c.dtype == np.float16 else c.dtype
    (alpha,), (beta,) = view(alpha, dtype, (1,)), view(beta, dtype, (1,))
    # Products of int8 are exact in float64, which unlike integers has a fast routine.
    a, b = (each.astype(np.float64 if dtype == np.int32 else dtype) for each in (a, b))
    if compute == CUBLAS_COMPUTE_32F_FAST_TF32:
        a, b = ((each.view(np.uint32) & _TF32_BITS).view(dtype) for each in (a, b))
    with np.errstate(all="ignore"):
        c[...] = alpha * (a @ b) + (beta * c if beta else 0)
