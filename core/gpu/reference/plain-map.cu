/* The reference for pointwise primitives. Every tensor has the shape of the result. */
#include "gpu/reference/plain.cuh"

static __device__ __noinline__ T
apply (const FbPlainArgs &args, T a, T b)
{
  return fb_apply ((FbFunction)args.mode, a, b, a, args.p, args.q);
}

/* The error that evaluating the function adds, from the size of its terms. */
FB_INLINE float
own_bound (const FbPlainArgs &args, float a, float b, float y)
{
  const float epsilon = FbWide<T>::EPSILON, rough = args.function_error;

  switch ((FbFunction)args.mode) {
  case FB_FN_ADD:
  case FB_FN_SUB:
    return epsilon * (a + b);
  case FB_FN_ADD_SQUARE:
    return 2 * epsilon * (a + b * b);
  case FB_FN_MUL:
  case FB_FN_RELU:
    return epsilon * y;
  case FB_FN_DIV:
  case FB_FN_SQRT:
  case FB_FN_RSQRT:
  case FB_FN_RECIPROCAL:
    return 4 * epsilon * y;
  case FB_FN_EXP:
    return epsilon * y * (8 + 2 * fminf (a, 1000));
  case FB_FN_POW:
    return epsilon * y * (16 + 4 * (y > 0 ? fabsf (logf (y)) + b : 0));
  case FB_FN_LOG:
  case FB_FN_ATAN2:
    return 8 * epsilon * (1 + y);
  case FB_FN_SIN:
  case FB_FN_COS:
    return 8 * epsilon * (1 + a);
  case FB_FN_TAN:
    return 32 * epsilon * (1 + y);
  case FB_FN_ERF:
  case FB_FN_TANH:
  case FB_FN_SIGMOID:
    return rough;
  case FB_FN_SILU:
  case FB_FN_GELU:
  case FB_FN_GELU_TANH:
    return rough * a;
  case FB_FN_ELU:
    return 8 * epsilon * (y + fabsf (args.p));
  case FB_FN_SOFTPLUS:
    return 8 * epsilon * (y + fabsf (1 / args.p));
  case FB_FN_IDENTITY:
  case FB_FN_ABS:
  case FB_FN_NEG:
  case FB_FN_CEIL:
  case FB_FN_FLOOR:
  case FB_FN_NOT:
  case FB_FN_MOD:
  case FB_FN_MAX:
  case FB_FN_MIN:
  case FB_FN_EQ:
  case FB_FN_NE:
  case FB_FN_LT:
  case FB_FN_LE:
  case FB_FN_GT:
  case FB_FN_GE:
  case FB_FN_AND:
  case FB_FN_OR:
  case FB_FN_SELECT:
  case FB_FN_ROUND:
  case FB_FN_FLOOR_DIV:
  case FB_FN_BIT_AND:
  case FB_FN_BIT_OR:
  case FB_FN_BIT_XOR:
  case FB_FN_SHIFT_LEFT:
  case FB_FN_SHIFT_RIGHT:
    break;
  }
  return -1; /* exact */
}

/* How far the result moves while the operands move within their bounds. The functions are monotonic
 * on each side of zero, or smooth, but for the steps and poles that are looked for first. */
FB_INLINE float
spread (const FbPlainArgs &args, T a, T b, float ra, float rb, T y)
{
  float most = 0;

  if (ra == FB_INF || rb == FB_INF)
    return FB_INF;
  if ((args.mode == FB_FN_EQ || args.mode == FB_FN_NE) && fb_distance (a, b) <= ra + rb)
    return 1;
  if (args.mode == FB_FN_MOD
      && fminf (fb_size (y), fb_size (b) - fb_size (y))
           <= ra + rb * (1 + fb_size (a) / fb_size (b)))
    return 2 * (fb_size (b) + rb);
  if (args.mode == FB_FN_TAN && ra * fb_size (y) > 0.5f)
    return FB_INF;
  if (args.mode == FB_FN_SIN || args.mode == FB_FN_COS)
    return ra;
  for (int corner = 0; corner < 9; corner++) {
    int i = corner % 3 - 1, j = corner / 3 - 1;

    if ((i ? ra > 0 : ra == 0 || fb_size (a) <= ra) && (j ? rb > 0 : rb == 0 || fb_size (b) <= rb))
      most = fmaxf (most, fb_distance (apply (args, i || !ra ? fb_shifted (a, i * ra) : 0,
                                              j || !rb ? fb_shifted (b, j * rb) : 0),
                                       y));
  }
  return most;
}

FB_PLAIN_KERNEL (pointwise)
{
  FB_EACH_POSITION (i, args.count)
  {
    int first = args.mode == FB_FN_SELECT;
    T x[2] = {}, y;
    float r[2] = {}, bound = 0;

    FB_UNROLL
    for (int k = 0; k < 2; k++)
      if (args.in[first + k].data) {
        i64 offset = fb_offset (args.in[first + k], i);

        x[k] = fb_read<T> (args.in[first + k], offset);
        r[k] = fb_read_bound (args.in[first + k], offset);
      }

    if (first) {
      i64 offset = fb_offset (args.in[0], i);
      double condition = fb_read<double> (args.in[0], offset);
      float doubt = fb_read_bound (args.in[0], offset);

      y = condition != 0 ? x[0] : x[1];
      bound = doubt > 0 && !(fabs (condition) > doubt) ? fb_distance (x[0], x[1]) + r[0] + r[1]
              : condition != 0                         ? r[0]
                                                       : r[1];
    } else {
      y = apply (args, x[0], x[1]);
      if (args.out[0].bound) {
        float own =
          FbWide<T>::EPSILON ? own_bound (args, fb_size (x[0]), fb_size (x[1]), fb_size (y)) : -1;

        bound = (own < 0 ? 0 : fb_step_bound (fb_size (y), own))
                + (r[0] + r[1] > 0 ? spread (args, x[0], x[1], r[0], r[1], y) : 0);
      }
    }
    fb_write (args.out[0], fb_offset (args.out[0], i), y, bound);
  }
}
