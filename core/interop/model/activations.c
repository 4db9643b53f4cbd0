/* Recognising gelu and silu. Their formulas are written in many orders, so the arithmetic around
 * an erf, a tanh or a sigmoid is tried on sample values, and compared with the function. */
#include "interop/model/build.h"
#include "interop/model/private.h"

#include <math.h>

#define MAX_STEPS 12

static double
gelu (double x)
{
  return x * (1 + erf (x / G_SQRT2)) / 2;
}

static double
gelu_tanh (double x)
{
  return x * (1 + tanh (sqrt (2 / G_PI) * (x + 0.044715 * x * x * x))) / 2;
}

static double
sigmoid (double x)
{
  return 1 / (1 + exp (-x));
}

static double
silu (double x)
{
  return x * sigmoid (x);
}

static const struct {
  const char *core, *op;
  double (*of_core) (double), (*of_op) (double);
} activations[] = { { "erf", "gelu", erf, gelu },
                    { "tanh", "gelu_tanh", tanh, gelu_tanh },
                    { "sigmoid", "silu", sigmoid, silu } };

static int
find_core (const FbSym *term)
{
  for (int i = 0; i < (int)G_N_ELEMENTS (activations); i++)
    if (fb_sym_is (term, activations[i].core))
      return i;
  return -1;
}

static gboolean
is_arithmetic (const FbSym *term)
{
  return fb_sym_is (term, "mul") || fb_sym_is (term, "add") || fb_sym_is (term, "div")
         || (fb_sym_is (term, "pow") && fb_sym_is_number (term->in[1], 3));
}

static double
compute (FbSym *term, const FbSym *x, double value)
{
  double a = 0;

  if (term == x)
    return value;
  if (fb_sym_get_number (term, &a))
    return a;
  a = compute (term->in[0], x, value);
  if (term->n_in == 1)
    return activations[MAX (find_core (term), 0)].of_core (a);

  double b = compute (term->in[1], x, value);
  return fb_sym_is (term, "mul")   ? a * b
         : fb_sym_is (term, "add") ? a + b
         : fb_sym_is (term, "div") ? a / b
                                   : pow (a, b);
}

static gboolean
agrees (FbSym *draft, const FbSym *x, int activation)
{
  static const double samples[] = { -50, -3.1, -1.7, -0.9, -0.4, 0.1, 0.6, 1.2, 2.3, 3.7, 50 };
  /* The formula's constants are rounded to the dtype. */
  double tolerance = MAX (fb_dtype_epsilon (draft->dtype), draft->dtype == FB_F64 ? 1e-10 : 2e-6);

  for (gsize i = 0; i < G_N_ELEMENTS (samples); i++)
    if (!(fabs (compute (draft, x, samples[i]) - activations[activation].of_op (samples[i]))
          <= tolerance * fabs (samples[i])))
      return FALSE;
  return TRUE;
}

FbSym *
fb_sym_match_activation (FbSym *draft)
{
  g_autoptr (GPtrArray) open = g_ptr_array_new ();
  FbSym *next = draft;
  int core = -1;
  double number = 0;

  if (!fb_sym_is (draft, "mul") && !fb_sym_is (draft, "div"))
    return NULL;
  /* Goes back from the newest operand on, until all lead to one. */
  for (int step = 0; step < MAX_STEPS; step++) {
    if (core < 0 && find_core (next) >= 0)
      core = find_core (next);
    else if (!is_arithmetic (next))
      return NULL;
    for (int i = 0; i < next->n_in; i++)
      if (!fb_sym_get_number (next->in[i], &number) && !g_ptr_array_find (open, next->in[i], NULL))
        g_ptr_array_add (open, next->in[i]);
    if (open->len == 0)
      return NULL;
    if (open->len == 1 && core >= 0 && agrees (draft, open->pdata[0], core))
      return fb_sym_unary (activations[core].op, open->pdata[0]);
    next = open->pdata[0];
    FB_EACH (FbSym, term, open)
      if (term->id > next->id)
        next = term;
    g_ptr_array_remove (open, next);
  }
  return NULL;
}
