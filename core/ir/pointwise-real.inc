/* The body of fb_apply_f32 and fb_apply_f64. See pointwise.h. */

FB_INLINE FB_REAL
FB_APPLY (FbFunction fn, FB_REAL a, FB_REAL b, FB_REAL c, FB_REAL p, FB_REAL q)
{
  const FB_REAL one = 1;
  const FB_REAL tanh_scale = 1.59576912160573071176, tanh_cubic = 0.044715;

  switch (fn) {
  case FB_FN_ABS: return FB_MATH (fabs) (a);
  case FB_FN_NEG: return -a;
  case FB_FN_CEIL: return FB_MATH (ceil) (a);
  case FB_FN_FLOOR: return FB_MATH (floor) (a);
  case FB_FN_EXP: return FB_MATH (exp) (a);
  case FB_FN_LOG: return FB_MATH (log) (a);
  case FB_FN_SQRT: return FB_MATH (sqrt) (a);
  case FB_FN_RSQRT: return one / FB_MATH (sqrt) (a);
  case FB_FN_RECIPROCAL: return one / a;
  case FB_FN_SIN: return FB_MATH (sin) (a);
  case FB_FN_COS: return FB_MATH (cos) (a);
  case FB_FN_TAN: return FB_MATH (tan) (a);
  case FB_FN_ERF: return FB_MATH (erf) (a);
  case FB_FN_TANH: return FB_MATH (tanh) (a);
  case FB_FN_SIGMOID: return FB_QUOTIENT (one, one + FB_MATH (exp) (-a));
  case FB_FN_SILU: return FB_QUOTIENT (a, one + FB_MATH (exp) (-a));
  case FB_FN_GELU: return a * FB_NORMAL_CDF (a);
  case FB_FN_GELU_TANH: /* (1 + tanh u) / 2 is the sigmoid of 2u */
    return FB_QUOTIENT (a, one + FB_MATH (exp) (-tanh_scale * (a + tanh_cubic * a * a * a)));
  case FB_FN_NOT: return a == 0;
  case FB_FN_RELU:
    if (a < 0)
      return p == 0 ? 0 : a * p; /* -inf * 0 would be NaN */
    return a > q ? q : a;
  case FB_FN_ELU: return a > 0 ? a : p * FB_MATH (expm1) (a);
  case FB_FN_SOFTPLUS:
    return (a * p > 0 ? a : 0) + FB_MATH (log1p) (FB_MATH (exp) (-FB_MATH (fabs) (a * p))) / p;
  case FB_FN_ADD: return a + b;
  case FB_FN_SUB: return a - b;
  case FB_FN_MUL: return a * b;
  case FB_FN_DIV: return a / b;
  case FB_FN_POW: return FB_MATH (pow) (a, b);
  case FB_FN_MOD: return FB_MATH (fmod) (a, b);
  case FB_FN_MAX: return a > b || a != a ? a : b;
  case FB_FN_MIN: return a < b || a != a ? a : b;
  case FB_FN_ATAN2: return FB_MATH (atan2) (a, b);
  case FB_FN_ADD_SQUARE: return a + b * b;
  case FB_FN_EQ: return a == b;
  case FB_FN_NE: return a != b;
  case FB_FN_LT: return a < b;
  case FB_FN_LE: return a <= b;
  case FB_FN_GT: return a > b;
  case FB_FN_GE: return a >= b;
  case FB_FN_AND: return a != 0 && b != 0;
  case FB_FN_OR: return a != 0 || b != 0;
  case FB_FN_SELECT: return a != 0 ? b : c;
  case FB_FN_ROUND: return FB_MATH (rint) (a);
  case FB_FN_FLOOR_DIV: { /* from the remainder, since a / b may round up to a whole number */
    const FB_REAL rest = FB_MATH (fmod) (a, b);

    return b == 0 ? a / b : FB_MATH (rint) ((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
  }
  case FB_FN_IDENTITY:
  /* These take integers alone. */
  case FB_FN_BIT_AND:
  case FB_FN_BIT_OR:
  case FB_FN_BIT_XOR:
  case FB_FN_SHIFT_LEFT:
  case FB_FN_SHIFT_RIGHT: break;
  }
  return a;
}

#undef FB_REAL
#undef FB_APPLY
#undef FB_MATH
#undef FB_QUOTIENT
#undef FB_NORMAL_CDF
