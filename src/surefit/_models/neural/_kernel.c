/* The exponentials and sines of a network's prediction, which would take most of its time.
 *
 * In double precision NumPy leaves these to the C library, one number at a time. Written as plain
 * polynomials, right to about 1e-14, they are vectorised by the compiler.
 */

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdint.h>
#include <string.h>

#if defined(_MSC_VER)
#define INLINE static __forceinline
#else
#define INLINE static inline __attribute__((always_inline))
#endif
#if defined(__GNUC__) && defined(__x86_64__)
#define WIDE __attribute__((target("avx2,fma")))
#define IS_WIDE (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#else
#define WIDE
#define IS_WIDE 0
#endif

/* Adding this rounds a double to a whole number, and leaves that in the lowest bits. */
static const double ROUNDER = 0x1.8p52;
static const double PI = 3.141592653589793, LOG_2 = 0.6931471805599453;

typedef union { double value; uint64_t bits; } Double;

/* 2^k e^r, with r within half of log 2. */
INLINE double exponential(double x) {
    x = x < -700 ? -700 : x;
    x = x > 700 ? 700 : x;
    Double k = {x * (1 / LOG_2) + ROUNDER};
    double r = x - (k.value - ROUNDER) * LOG_2, sum = 1, factorial = 1, power = 1;
#pragma GCC unroll 11
    for (int n = 1; n <= 11; n++) sum += (power *= r) * (1 / (factorial *= n));
    k.bits = (k.bits + 1023) << 52;
    return k.value * sum;
}

/* (-1)^k sin r, with r within half of pi. */
INLINE double sine(double x) {
    Double k = {x * (1 / PI) + ROUNDER};
    double r = x - (k.value - ROUNDER) * PI, factorial = 1, power = r;
    Double sum = {r};
#pragma GCC unroll 9
    for (int n = 3; n <= 19; n += 2) sum.value += (power *= r * r) * (1 / (factorial *= n * (1 - n)));
    sum.bits ^= k.bits << 63;
    return sum.value;
}

INLINE void apply(double *values, Py_ssize_t count, int is_sine) {
    if (is_sine)
        for (Py_ssize_t i = 0; i < count; i++) values[i] = sine(values[i]);
    else
        for (Py_ssize_t i = 0; i < count; i++) values[i] /= 1 + exponential(-values[i]);
}

WIDE static void apply_widely(double *values, Py_ssize_t count, int is_sine) {
    apply(values, count, is_sine);
}

static PyObject *in_place(PyObject *object, int is_sine) {
    Py_buffer array;
    if (PyObject_GetBuffer(object, &array, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | PyBUF_WRITABLE))
        return NULL;
    int fits = !strcmp(array.format, "d");
    if (fits) {
        Py_BEGIN_ALLOW_THREADS
        if (IS_WIDE) apply_widely(array.buf, array.len / 8, is_sine);
        else apply(array.buf, array.len / 8, is_sine);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&array);
    return fits ? Py_NewRef(object) : PyErr_Format(PyExc_ValueError, "the array must be float64");
}

static PyObject *to_silu(PyObject *module, PyObject *array) { return in_place(array, 0); }

static PyObject *to_sine(PyObject *module, PyObject *array) { return in_place(array, 1); }

static PyMethodDef functions[] = {
    {"to_silu", to_silu, METH_O, NULL},
    {"to_sine", to_sine, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "_kernel",
    .m_doc = "Functions of a network. _kernel.pyi describes them.",
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__kernel(void) { return PyModuleDef_Init(&definition); }
